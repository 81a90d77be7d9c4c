package campaign

import (
	"fmt"
	"slices"
)

// BestKind marks a file of best rates.
const BestKind = "campaign_best"

// Best is the highest rates that each workload has reached.
type Best struct {
	Kind          string   `json:"kind"`
	FormatVersion int      `json:"format_version"`
	Records       []Record `json:"records"`
}

// Workload is all that must be the same for two rates to be compared.
type Workload struct {
	Cell  string `json:"cell"`
	Model string `json:"model"` // without its folder
	// Hardware is the processor's name and instruction set if moeval started the server, and else its host.
	Hardware         string `json:"hardware"`
	ContextLength    int    `json:"context_length"`
	PromptTokens     int    `json:"prompt_tokens"`
	GenerationTokens int    `json:"generation_tokens"`
}

// Record is a workload's best rates, in tokens a second. They may come from different runs.
type Record struct {
	Workload
	Prefill float64 `json:"prefill_tok_s"`
	Decode  float64 `json:"decode_tok_s"`
}

// NewBest has no records.
func NewBest() *Best { return &Best{BestKind, FormatVersion, []Record{}} }

// ReadBest reads a file that Update filled.
func ReadBest(path string) (*Best, error) {
	var best Best
	if err := read(path, &best, &best.FormatVersion); err != nil {
		return nil, err
	} else if best.Kind != BestKind {
		return nil, fmt.Errorf("%s is no file of best rates: --update-best writes one under a new name", path)
	}
	for i, record := range best.Records {
		if record.Prefill <= 0 || record.Decode <= 0 {
			return nil, fmt.Errorf("%s is damaged: record %d needs prefill_tok_s and decode_tok_s above 0", path, i+1)
		}
	}
	return &best, nil
}

// Find returns a workload's record, or nil.
func (b *Best) Find(workload Workload) *Record {
	if at := slices.IndexFunc(b.Records, func(r Record) bool { return r.Workload == workload }); at >= 0 {
		return &b.Records[at]
	}
	return nil
}

// Update raises the records by a campaign's rates. It returns the cells whose rates it refuses because one of
// their checks failed, since a server that is wrong may well be quick.
func (b *Best) Update(d Document) (refused []string) {
	for _, cell := range d.Cells {
		block := cell.Block(Benchmark)
		if block == nil || block.Rates == nil {
			continue
		}
		rates := block.Rates
		if cell.Outcome == Fail || cell.Outcome == Timeout {
			refused = append(refused, cell.ID)
		} else if record := b.Find(rates.Workload); record != nil {
			record.Prefill, record.Decode = max(record.Prefill, rates.Prefill), max(record.Decode, rates.Decode)
		} else {
			b.Records = append(b.Records, Record{rates.Workload, rates.Prefill, rates.Decode})
		}
	}
	return refused
}
