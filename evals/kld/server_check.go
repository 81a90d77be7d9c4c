package kld

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/moeval/moeval/engine/llm"
)

// ServerObstacle is an error that says nothing against the models: a server has failed, or the memory is too little.
type ServerObstacle struct{ error }

func (o ServerObstacle) Unwrap() error { return o.error }

// CheckServers makes sure that every server of a group scores prompts, and that ids mean to it what they mean to the
// group's tokenizer. Where that cannot be asked, it adds a warning to the group.
func CheckServers(ctx context.Context, l *llm.Group) error {
	for _, model := range l.Models {
		if model.Server == nil {
			continue
		}
		// Every vocabulary has these ids. Score counts the entries that come back.
		err := model.Server.Score(ctx, [][]int32{{4, 5, 6, 7}}, 1, func(int, []llm.Prediction) error { return nil })
		if errors.Is(err, llm.ErrNoPromptLogProbabilities) {
			return fmt.Errorf("%w\nso KLD cannot be measured through it: "+
				"name the model's files instead, or serve it with vLLM or SGLang", err)
		} else if err != nil {
			return ServerObstacle{err}
		}
	}
	if l.Tokenizer == nil {
		return fmt.Errorf("%s has no /tokenize, so the text cannot be turned into ids: "+
			"make one of the models a local one", l.Models[0].Name)
	}
	text := probeText(l.Tokenizer)
	for _, model := range l.Models {
		if model.Server == nil {
			continue
		}
		err := compareTokenizers(ctx, l.Tokenizer, model, text)
		if errors.Is(err, errors.ErrUnsupported) {
			l.Warnings = append(l.Warnings,
				model.Name+": it has no /tokenize, so nothing shows that token ids mean the same to it")
		} else if err != nil {
			return err
		}
	}
	return nil
}

var word = regexp.MustCompile(`[A-Za-z]+`)

// probeText has several scripts, and words from all over the vocabulary.
func probeText(tokenizer llm.Tokenizer) string {
	text := "The 12 quick foxes weren't here.\nfor (i = 0; i < n; i++) { sum += x[i]; }\nПривет, señor! 今天天气很好。"
	const samples = 256
	if size := tokenizer.Size(); size < math.MaxInt32 {
		ids := make([]int32, samples)
		for index := range ids {
			ids[index] = int32(index * size / samples)
		}
		text += strings.Join(word.FindAllString(tokenizer.Decode(ids), -1), " ")
	}
	return text
}

// compareTokenizers reads the server's ids with the group's tokenizer. The two may split a text differently,
// as a folder and its GGUF do: that is harmless, since every model gets the same ids.
func compareTokenizers(ctx context.Context, tokenizer llm.Tokenizer, model llm.Model, text string) error {
	own, err := tokenizer.Encode(text)
	if err != nil {
		return err
	}
	theirs, err := model.Server.Tokenize(ctx, text)
	if err != nil {
		return err
	}
	// Some tokenizers put a space in front.
	if want, got := strings.TrimSpace(tokenizer.Decode(own)), strings.TrimSpace(tokenizer.Decode(theirs)); got != want {
		return fmt.Errorf("%s: the tokenizers differ: its ids for a test text mean another text to the other models; "+
			"compare a model with the one that it was made from", model.Name)
	}
	return nil
}
