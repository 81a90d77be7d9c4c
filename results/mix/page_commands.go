package mix

import (
	"path/filepath"
	"slices"

	"github.com/moeval/moeval/results/page"
)

// This file is the part of the pages that says how to get a mix's file.

// showFiles is for the user's own machine.
func (r Report) showFiles(p *page.Page) {
	s := p.Add("Making the files")
	g := page.NewGrid("Files", "")
	for _, own := range r.Document.Mixes {
		g.Row().Label("Mix", own.Name).Text("Recipe", r.Sources.path(own.RecipeFile))
		g.Text("GGUF file", page.If(r.Write != "", filepath.Join(r.Write, own.FileName)))
	}
	files := g.Table()
	files.Uncut = true
	s.Table(page.Screens, files)
	r.showCommands(s, page.Report, r.Sources)
	s = p.Add("")
	if r.Write != "" {
		s.Note(page.Terminal, "report.html has the llama-quantize commands for the recipes.")
		return
	}
	// A terminal leaves ik_llama.cpp's commands, which fill a screen, to the report.
	var lines []string
	for _, own := range r.Document.Mixes {
		if command := own.Commands.LlamaCpp; command != nil {
			lines = append(lines, "  "+*command)
		}
	}
	s.Say(page.Terminal, page.If(lines != nil, "To make them with llama.cpp:"))
	s.Add(page.Part{In: page.Terminal, Lines: lines})
	s.Note(page.Terminal, page.Join(" ", r.commandsNote(r.Sources), "report.html has any commands for ik_llama.cpp."))
}

func (r Report) showCommands(s *page.Section, in page.Forms, sources Sources) {
	var llamaCpp, ik []string
	for _, own := range r.Document.Mixes {
		commands := own.commands(sources)
		if commands.LlamaCpp != nil {
			llamaCpp = append(llamaCpp, *commands.LlamaCpp)
		}
		if commands.IK != nil {
			ik = append(ik, *commands.IK)
		}
	}
	s.Say(in, r.commandsNote(sources))
	if llamaCpp != nil {
		s.Say(in, "With llama.cpp:")
		s.Add(page.Part{In: in, Commands: llamaCpp})
	}
	if ik != nil {
		s.Say(in, "With ik_llama.cpp:")
		s.Add(page.Part{In: in, Commands: ik})
	}
}

// commandsNote says how llama-quantize's files differ from those that the figures are of.
func (r Report) commandsNote(sources Sources) string {
	var copying, ikOnly, neither []string
	for _, own := range r.Document.Mixes {
		if slices.ContainsFunc(own.Tensors, func(choice Choice) bool { return choice.From != nil }) {
			copying = append(copying, own.Name)
		}
		if own.Commands.LlamaCpp == nil && own.Commands.IK == nil {
			neither = append(neither, own.Name)
		} else if own.Commands.LlamaCpp == nil {
			ikOnly = append(ikOnly, own.Name)
		}
	}
	return page.Join(" ",
		"The figures are of moeval's own quantisers, which lose less than llama-quantize's. That program's file has "+
			"the same types and size, but a higher KLD: by about a tenth on the models that were tried.",
		page.If(copying != nil, "It would quantise anew the tensors that are copied from other files into "+
			page.And(copying)+"."),
		page.If(ikOnly != nil, "Only ik_llama.cpp has all the types of "+page.And(ikOnly)+"."),
		page.If(neither != nil, "Neither llama.cpp nor ik_llama.cpp has all the types of "+page.And(neither)+"."),
		page.If(sources.StandsIn, sources.Ref+" stands for the model's GGUF file"+
			page.If(!sources.RefIsGGUF, ", which llama.cpp's convert_hf_to_gguf.py makes")+"."),
	)
}

// showNext gives the commands that go on from the run's sensitivities.
func (r Report) showNext(s *page.Section) {
	add := func(sentence string, more ...string) {
		words := slices.Clone(r.Again)
		for _, own := range r.Document.Mixes {
			words = append(words, "--size", own.Size)
		}
		command := page.Command(append(words, more...))
		s.Say(page.Screens, sentence)
		s.Add(page.Part{In: page.Terminal, Lines: []string{"  " + command}})
		s.Add(page.Part{In: page.Report, Commands: []string{command}})
	}
	canWrite := r.Write == "" && r.Sources.RefIsGGUF
	if canWrite {
		add("To have moeval write the files, without a second calibration (change --size for others):",
			"--no-measure", "--write", ".")
	}
	if !r.measured() {
		add("To measure the mixes, on a text of yours:", "--data", "TEXT")
	} else if !canWrite {
		add("To see other mixes without a second calibration, change --size in this:", "--no-measure")
	}
}
