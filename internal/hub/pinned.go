package hub

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
)

// Pin is a file outside the Hub whose content is known, and small enough to hold in memory.
type Pin struct {
	Address string
	SHA256  string // in hexadecimal
	Size    int64
}

func (p Pin) matches(content []byte) bool {
	digest := sha256.Sum256(content)
	return hex.EncodeToString(digest[:]) == p.SHA256
}

// Pinned returns a file's content, from the folder moeval in the user's cache or else from its address. The
// checksum is verified either way. The Hub's token is never sent, and HF_HUB_OFFLINE forbids the download.
func (c *Client) Pinned(ctx context.Context, pin Pin) ([]byte, error) {
	address, err := url.Parse(pin.Address)
	if err != nil {
		return nil, err
	}
	name, cached := path.Base(address.Path), ""
	if folder, err := os.UserCacheDir(); err == nil {
		cached = filepath.Join(folder, "moeval", pin.SHA256, name)
		if content, err := os.ReadFile(cached); err == nil && pin.matches(content) {
			return content, nil
		}
	}
	// A client of its own keeps the token, and any outage, with the host that it belongs to.
	other := &Client{endpoint: address, offline: c.offline, progress: c.progress, stall: c.stall, backOff: c.backOff}
	other.http = &http.Client{Transport: c.http.Transport}
	var content bytes.Buffer
	err = other.contact(ctx, false, func() error {
		content.Reset()
		return other.copyWhole(ctx, &content, name, pin.Size)
	})
	data := content.Bytes()
	if err == nil && !pin.matches(data) {
		err = errChecksum
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if cached != "" { // a cache that cannot be written costs only another download
		_ = writeAtomically(cached, bytes.NewReader(data))
	}
	return data, nil
}

// copyWhole writes what is at the client's endpoint to output, up to the expected size.
func (c *Client) copyWhole(ctx context.Context, output io.Writer, name string, size int64) error {
	response, err := c.do(ctx, http.MethodGet, c.endpoint.String(), "", "")
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	switch status := response.StatusCode; {
	case status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, status >= 500:
		return transient{error: fmt.Errorf("HTTP %d", status), wait: askedWait(response)}
	case status != http.StatusOK:
		return fmt.Errorf("%s answered HTTP %d", c.endpoint.Host, status)
	}
	c.progress(name, 0, size)
	body := io.LimitReader(response.Body, size)
	if _, err := io.Copy(io.MultiWriter(output, &progressWriter{c.progress, name, 0, size}), body); err != nil {
		return transient{error: err}
	}
	return nil
}
