// Package bridge is a client of bridged's JSON-RPC over HTTPS.
package bridge

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	callTimeout    = 30 * time.Second
)

// Bridge is one daemon. Its files are read for each call, so they can change while the driver runs.
type Bridge struct{ Settings }

// Kind is the class of a refusal, as docs/reference/api.md lists them.
type Kind string

const (
	NotFound Kind = "not_found"
	Exists   Kind = "exists"
	NoSpace  Kind = "no_space"
	Busy     Kind = "busy"
	Invalid  Kind = "invalid"
)

// Refusal is an answer that says no. After any other error, the change may have been made.
type Refusal struct {
	Kind    Kind
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// KindOf returns "" unless the error is a refusal.
func KindOf(err error) Kind {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Kind
	}
	return ""
}

type params map[string]any

func call[Result any](ctx context.Context, b *Bridge, method string, given params) (Result, error) {
	var reply struct {
		Result Result
		Error  *struct {
			Message string
			Data    struct{ Kind Kind }
		}
	}
	err := b.post(ctx, params{"jsonrpc": "2.0", "id": 1, "method": method, "params": given}, &reply)
	if err == nil && reply.Error != nil {
		err = &Refusal{reply.Error.Data.Kind, reply.Error.Message}
	}
	if err != nil {
		err = fmt.Errorf("bridge %s: %s: %w", b.Name, method, err)
	}
	return reply.Result, err
}

func (b *Bridge) post(ctx context.Context, message params, reply any) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, b.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	user, password, err := b.login()
	if err != nil {
		return err
	}
	request.SetBasicAuth(user, password)
	request.Header.Set("Content-Type", "application/json")
	client, err := b.client()
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("status %d: %s", response.StatusCode, bytes.TrimSpace(cause))
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (b *Bridge) login() (user, password string, err error) {
	text, err := readText(b.Credentials)
	if err != nil {
		return "", "", err
	}
	for line := range strings.Lines(string(text)) {
		user, password, found := strings.Cut(strings.TrimSpace(line), ":")
		if found && !strings.HasPrefix(user, "#") {
			return user, password, nil
		}
	}
	return "", "", fmt.Errorf("%s has no NAME:PASSWORD line", b.Credentials)
}

// The daemon takes one request on each connection, so a lasting client would save nothing.
func (b *Bridge) client() (*http.Client, error) {
	var trusted *x509.CertPool
	if b.CAFile != "" {
		text, err := readText(b.CAFile)
		if err != nil {
			return nil, err
		}
		if trusted = x509.NewCertPool(); !trusted.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s has no certificate in PEM", b.CAFile)
		}
	}
	return &http.Client{
		Timeout: callTimeout,
		// A redirect would take the keys in a request elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Transport: &http.Transport{
			DialContext:       (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSClientConfig:   &tls.Config{RootCAs: trusted},
			DisableKeepAlives: true,
		},
	}, nil
}
