package mix

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/moeval/moeval/results/page"
)

// Roles lists those of the tensors, the ones outside the layers first.
func (s Sensitivities) Roles() (roles []string) {
	var outside []string
	for _, tensor := range s.Tensors {
		if tensor.Layer == nil {
			outside = append(outside, tensor.Role)
		} else {
			roles = append(roles, tensor.Role)
		}
	}
	slices.Sort(roles)
	return append(outside, slices.Compact(roles)...)
}

// CommonType is one at which most tensors have a prediction, and can be compared. Their probes differ in type where
// their rows differ in length. It is empty if there is none.
func (s Sensitivities) CommonType() (common string) {
	most := 0
	for _, name := range []string{"Q4_K", "Q4_0", "Q3_K", "Q2_K"} {
		count := 0
		for _, tensor := range s.Tensors {
			if kld := tensor.PredictedAt(name); kld != nil && *kld > 0 {
				count++
			}
		}
		if count > most {
			common, most = name, count
		}
	}
	return common
}

// PredictedAt is the KLD of rounding the ref's tensor to a type, or nil.
func (t Tensor) PredictedAt(name string) *float64 {
	for _, cost := range t.Types {
		if cost.Type == name && cost.From == nil {
			return cost.PredictedKLD
		}
	}
	return nil
}

// PerBillion is PredictedAt for 10^9 weights. A bit more for each weight costs the same bytes anywhere, so this is
// what says where to spend them.
func (t Tensor) PerBillion(name string) *float64 { return perBillion(t.PredictedAt(name), t.Weights) }

func perBillion(kld *float64, weights int64) *float64 {
	if kld == nil {
		return nil
	}
	return new(*kld * 1e9 / float64(weights))
}

// whole shows a count as it is, for a table that programs read.
func whole(value float64) string { return strconv.FormatFloat(value, 'f', 0, 64) }

// costsTable has a row for every tensor and type.
func (s Sensitivities) costsTable() page.Table {
	g := page.NewGrid("Each tensor's size and predicted KLD in each type", "")
	for _, tensor := range s.Tensors {
		for _, cost := range tensor.Types {
			g.Row().Label("tensor", tensor.Name).Text("role", tensor.Role)
			g.Number("layer", whole, page.Float(tensor.Layer))
			g.Number("weights", whole, page.Float(&tensor.Weights)).Text("type", cost.Type)
			g.Text("from", publicDonor(cost.From)).Number("bytes", whole, page.Float(&cost.Bytes))
			g.Number("predicted KLD", page.ThreeDigits, cost.PredictedKLD).Key("predicted_kld")
		}
	}
	return g.Table().Named("sensitivities")
}

func publicDonor(name *string) string {
	if name == nil {
		return ""
	}
	return page.Names{}.Add(*name)
}

// share is some tensors' part of the model's weights, and of its predicted KLD at one type.
type share struct {
	name    string
	weights int64
	kld     float64
}

// sharesTable lists the most sensitive first, up to a number. key says which tensors share a row.
func (s Sensitivities) sharesTable(title, heading string, most int, key func(Tensor) string) page.Table {
	common := s.CommonType()
	var shares []*share
	var all share
	byName := map[string]*share{}
	for _, tensor := range s.Tensors {
		kld := tensor.PredictedAt(common)
		if kld == nil {
			continue
		}
		own := byName[key(tensor)]
		if own == nil {
			own = &share{name: key(tensor)}
			shares, byName[own.name] = append(shares, own), own
		}
		own.weights, own.kld = own.weights+tensor.Weights, own.kld+*kld
		all.weights, all.kld = all.weights+tensor.Weights, all.kld+*kld
	}
	slices.SortStableFunc(shares, func(a, b *share) int {
		return cmp.Compare(b.kld/float64(b.weights), a.kld/float64(a.weights))
	})
	g := page.NewGrid(title+", at "+common, "")
	for _, own := range shares[:min(most, len(shares))] {
		g.Row().Label(heading, own.name)
		g.Number("Predicted KLD per billion weights", page.ThreeDigits, perBillion(&own.kld, own.weights))
		g.Number("Predicted KLD", page.ThreeDigits, &own.kld)
		g.Number("Share of it (%)", page.OneDecimal, new(100*own.kld/all.kld))
		g.Number("Share of the weights (%)", page.TwoDecimals, new(100*float64(own.weights)/float64(all.weights)))
	}
	return g.Table()
}

func (s Sensitivities) rolesTable() page.Table {
	role := func(tensor Tensor) string { return tensor.Role }
	return s.sharesTable("Sensitivity by role", "Role", len(s.Tensors), role).Named("sensitivities-by-role")
}

func (s Sensitivities) mostSensitiveTable() page.Table {
	const most = 10
	name := func(tensor Tensor) string { return tensor.Name }
	return s.sharesTable("The most sensitive tensors", "Tensor", most, name)
}

// typesTable has a row for each role, and a column for each mix.
func (r Report) typesTable() page.Table {
	roleOf := map[string]string{}
	for _, tensor := range r.Sensitivities.Tensors {
		roleOf[tensor.Name] = tensor.Role
	}
	g := page.NewGrid("Types by role", "")
	for _, role := range r.Sensitivities.Roles() {
		g.Row().Label("Role", role)
		for _, own := range r.Document.Mixes {
			isOther := func(choice Choice) bool { return roleOf[choice.Name] != role }
			g.Text(own.Name, countTypes(slices.DeleteFunc(slices.Clone(own.Tensors), isOther)))
		}
	}
	t := g.Table().Named("types")
	t.Uncut = true
	return t
}

// countTypes gives such as "Q4_K ×18, Q5_K ×6", the commonest first.
func countTypes(choices []Choice) string {
	counts := map[string]int{}
	var names []string
	for _, choice := range choices {
		if counts[choice.Type]++; counts[choice.Type] == 1 {
			names = append(names, choice.Type)
		}
	}
	if len(names) == 1 {
		return names[0]
	}
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	for index, name := range names {
		names[index] = fmt.Sprintf("%s ×%d", name, counts[name])
	}
	return page.Join(", ", names...)
}

// mixesTable has the sizes to the byte, and the predictions.
func (d Document) mixesTable() page.Table {
	g := page.NewGrid("Sizes and predictions", predictionNote)
	for _, own := range d.Mixes {
		g.Row().Label("Mix", own.Name).Number("Bytes", page.Grouped, page.Float(&own.Bytes))
		if own.ExpertsBytes > 0 {
			g.Number("Of which experts", page.Grouped, page.Float(&own.ExpertsBytes))
		}
		g.Number("Bits per weight", page.ThreeDecimals, &own.BitsPerWeight)
		g.Number("Measured mean KLD", page.ThreeDigits, own.MeanKLD)
		g.Number("Predicted KLD", page.ThreeDigits, &own.PredictedKLD)
	}
	return g.Table().Named("mixes")
}

const predictionNote = "A predicted KLD is no measurement: it adds up the tensors' sensitivities on the calibration " +
	"text, and leaves out how their errors interact, and any change of routing."
