package evals

import (
	"cmp"
	"context"
	"fmt"

	"github.com/moeval/moeval/engine"
	"github.com/moeval/moeval/evals/kld"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/caveat"
	"github.com/moeval/moeval/results/assemble"
)

// onLogits is KLD for a ref that is llama.cpp's logits file.
func onLogits(ctx context.Context, settings task.Settings) (*Comparison, error) {
	if err := Begin(&settings); err != nil {
		return nil, err
	}
	file, err := engine.InspectLogits(settings.Ref)
	if err != nil {
		return nil, err
	}
	if err := checkAgainstLogits(settings, file); err != nil {
		return nil, err
	}
	settings.Protocol, settings.Context = assemble.ProtocolLlamaCpp, file.Context
	settings.LogitsChunks = cmp.Or(settings.Limit, file.Chunks)
	if err := kld.Check(settings.Data, settings.Protocol, settings.Limit); err != nil {
		return nil, err
	}

	var unused []string
	if settings.RefCache != nil {
		unused = append(unused, "--ref-cache is not used: a logits file needs no computing")
	}
	if settings.Calibration.Profile != "" {
		unused = append(unused, "--profile is not used: routing is not measured against a logits file")
	}
	settings.RefCache, settings.Calibration.Profile = nil, ""
	return prepare(ctx, &Comparison{Settings: settings}, func(c *Comparison, request task.Request) error {
		for _, warning := range unused {
			c.Work.Warnf("%s", warning+caveat.Harmless)
		}
		c.Record.Settings["protocol"] = settings.Protocol
		return kld.PrepareRecorded(ctx, request, c.Models.Logits, c.Work)
	})
}

// checkAgainstLogits comes before the coders are opened, so that a mistake does not wait for a download.
func checkAgainstLogits(settings task.Settings, file engine.LogitsDescription) error {
	var fault string
	switch {
	case settings.Context != 0 && settings.Context != file.Context:
		fault = fmt.Sprintf("whose chunks have %d tokens: leave out --ctx %d", file.Context, settings.Context)
	case len(settings.Data) > 1:
		fault = "which was made from one text and holds its tokens: leave out --data"
	case settings.Mode == task.Generate:
		fault = "which cannot write replies: leave out --mode, or name the ref's own files"
	case settings.HasServer():
		fault = "which cannot be compared with a server's few top tokens: name the coder's files"
	default:
		return nil
	}
	return fmt.Errorf("%s is llama.cpp's logits file, %s", file.Name, fault)
}
