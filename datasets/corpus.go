package datasets

import (
	"fmt"

	"github.com/moeval/moeval/datasets/rows"
)

// Document is a text or a chat: exactly one of its fields is set.
type Document struct {
	Text     string
	Messages []Message
}

// Corpus is the documents of one file, in order.
type Corpus struct {
	Documents []Document
	// Plain says that the file was plain text, not rows. It is then the one Document.
	Plain bool
}

var (
	textColumns = []string{"text", "content"}
	chatColumns = []string{"messages", "conversations", "conversation"}

	corpusLayout = rows.Layout{
		Needs: `a column "text", "messages" or "prompt"`,
		Fits: func(row rows.Row) bool {
			return row.Has(textColumns...) || row.Has(chatColumns...) || row.Has(promptColumn)
		},
		Long: textColumns, Ordered: true,
	}
)

const promptColumn = "prompt"

// ReadCorpus reads a plain text file, or rows that each have "text", "messages" or "prompt". Rows in which these are
// empty are left out. Sample gives the built-in prose, code and chats, in that order.
//
// Text is kept as it is, except that a byte order mark is dropped, and that a file in which every line ends
// in CRLF reads as if they ended in LF.
func ReadCorpus(path string) (Corpus, error) {
	if path == Sample {
		return allSamples()
	}
	reader, err := OpenCorpus(path, nil)
	if err != nil {
		return Corpus{}, err
	}
	defer func() { _ = reader.Close() }()
	return corpusOf(reader)
}

func allSamples() (Corpus, error) {
	var all Corpus
	for _, name := range []string{"prose", "code", "chat"} {
		corpus, err := SampleCorpus(name)
		if err != nil {
			return Corpus{}, err
		}
		all.Documents = append(all.Documents, corpus.Documents...)
	}
	return all, nil
}

func corpusOf(reader *Reader) (Corpus, error) {
	corpus := Corpus{Plain: reader.Plain}
	for entry, err := range reader.Entries() {
		document := Document{Messages: entry.Messages}
		if entry.Text != nil {
			document.Text, err = rows.Join(entry.Text, 0)
		}
		if err != nil {
			return Corpus{}, err
		}
		corpus.Documents = append(corpus.Documents, document)
	}
	return corpus, nil
}

// entryOf gives the zero Entry for a row with nothing in it. A prompt is a chat that has no reply yet. It gives way to
// the row's text, unless prompts are preferred.
func entryOf(row rows.Row, prefersPrompt bool) (Entry, error) {
	if !corpusLayout.Fits(row) {
		return Entry{}, corpusLayout.Missing(row)
	}
	if chat, _ := row.Get(chatColumns...); !chat.Empty() {
		messages, err := chatOf(row, chat)
		return Entry{Messages: messages}, err
	}
	if prompt, _ := row.Get(promptColumn); !prompt.Empty() && (prefersPrompt || !row.Has(textColumns...)) {
		messages, err := promptOf(row, prompt)
		return Entry{Messages: messages}, err
	}
	cell, _ := row.Get(textColumns...)
	if role, isMessage := row.Get("role"); isMessage && !row.Has("text") && !cell.Empty() {
		return Entry{}, fmt.Errorf(`this is one message (it has %q); put each chat in a row {"messages": [...]}`,
			role.Column)
	}
	text, err := cell.Long()
	if err != nil || text.Size() == 0 {
		return Entry{}, err
	}
	return Entry{Text: text.Pieces()}, nil
}

// promptOf reads a prompt that is a list of messages, or the text of a user's.
func promptOf(row rows.Row, prompt rows.Cell) ([]Message, error) {
	if list, _ := prompt.Ordered().([]any); len(list) > 0 {
		if first, _ := rows.Object(parsed(list[0])); first.Has(roleColumns...) {
			return chatOf(row, prompt)
		}
	}
	text, err := prompt.Text()
	if err != nil {
		return nil, err
	}
	prompt.Value = []any{map[string]any{"role": "user", "content": text}}
	return chatOf(row, prompt)
}
