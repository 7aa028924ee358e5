package bridge

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"nvmeof-bridge/csi/internal/names"
)

// Settings are one entry of the controller's file of bridges.
type Settings struct {
	Name        string   `json:"name"`
	URL         string   `json:"url"`
	Credentials string   `json:"credentials"`
	CAFile      string   `json:"caFile"`   // Without it, the system's authorities.
	Zones       []string `json:"zones"`    // Without them, every node reaches it.
	Ports       []int    `json:"ports"`    // Without them, all that have an address.
	Cordoned    bool     `json:"cordoned"` // It gets no new volumes.
}

// Load reads the file of bridges. Relative paths in it start at its folder.
func Load(path string) ([]*Bridge, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var entries []Settings
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&entries); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s names no bridge", path)
	}
	var bridges []*Bridge
	for _, entry := range entries {
		if slices.ContainsFunc(bridges, func(b *Bridge) bool { return b.Name == entry.Name }) {
			return nil, fmt.Errorf("%s: bridge %s appears twice", path, entry.Name)
		}
		opened, err := open(entry, filepath.Dir(path))
		if err != nil {
			return nil, fmt.Errorf("%s: bridge %s: %w", path, entry.Name, err)
		}
		bridges = append(bridges, opened)
	}
	return bridges, nil
}

// readText leaves out the byte order mark that some editors write.
func readText(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}

func open(settings Settings, folder string) (*Bridge, error) {
	if err := names.CheckLabel("the name", settings.Name); err != nil {
		return nil, err
	}
	address, err := url.Parse(settings.URL)
	if err != nil || address.Scheme != "https" || address.Port() == "" || address.User != nil {
		return nil, errors.New("url must be like https://198.51.100.10:8420")
	}
	if settings.Credentials == "" {
		return nil, errors.New("credentials must name a file with a NAME:PASSWORD line")
	}
	for _, file := range []*string{&settings.Credentials, &settings.CAFile} {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(folder, *file)
		}
	}
	opened := &Bridge{settings}
	if _, _, err := opened.login(); err != nil {
		return nil, err
	}
	_, err = opened.client()
	return opened, err
}

// Serves says whether the nodes of a zone can reach the bridge.
func (s Settings) Serves(zone string) bool {
	return len(s.Zones) == 0 || slices.Contains(s.Zones, zone)
}
