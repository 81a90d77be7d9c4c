package probe

import (
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
)

// This file starts a server so that it cannot outlive moeval.
//
// moeval starts a second copy of itself, the guard, which starts the server in a process group of its own. The
// guard holds the reading end of a pipe from moeval. When that closes, however moeval ended, it kills the
// server's group, and on Linux also every descendant that left the group.

// Exit says how a server ended.
type Exit struct {
	Status int    `json:"status"`
	Signal string `json:"signal"` // that ended it, if one did
	// Leftovers says that it left processes behind, which have since been killed.
	Leftovers bool `json:"leftovers"`
	// Forced says that it was still running when the patience for it ran out.
	Forced bool `json:"forced"`
}

const terminated = "SIGTERM"

// Clean reports whether a server that was asked to stop did so in good order. Python's servers raise the signal
// again once they have tidied up, and a shell reports that as 143.
func (e Exit) Clean() bool {
	return !e.Forced && !e.Leftovers && (e.Signal == terminated || e.Signal == "" && (e.Status == 0 || e.Status == 143))
}

func (e Exit) String() string {
	text := fmt.Sprint("ended with status ", e.Status)
	if e.Forced {
		return "did not end, and was killed"
	} else if e.Signal != "" {
		text = "was ended by " + e.Signal
	}
	if e.Leftovers {
		text += ", and left processes behind"
	}
	return text
}

// FreePort returns a loopback port on which nothing listens.
func FreePort() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("no free port on 127.0.0.1: %w", err)
	}
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), listener.Close()
}

// Process is a running server.
type Process struct {
	// Ended is closed once the server and all its descendants are gone. Exit is valid from then.
	Ended chan struct{}
	Exit  Exit

	// A byte on orders asks for SIGTERM, and closing it for SIGKILL.
	orders io.WriteCloser
}

// Stop sends SIGTERM to the server, and kills what is left when the context ends.
func (p *Process) Stop(ctx context.Context) Exit {
	_, _ = p.orders.Write([]byte{0}) // it fails if the server has already ended
	select {
	case <-p.Ended:
	case <-ctx.Done():
	}
	return p.Kill()
}

// Kill returns when the server and its descendants are gone. It may be called again.
func (p *Process) Kill() Exit {
	_ = p.orders.Close()
	<-p.Ended
	return p.Exit
}
