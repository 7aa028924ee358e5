package bridge

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLoad(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) string {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(folder, name)
	}
	write("login", "\ufeff# a:comment\r\ncsi:pass:word\r\n")
	write("empty", "")
	const good = `{"name": "east", "url": "https://127.0.0.1:8420", "credentials": "login"}`
	bridges, err := Load(write("bridges.json", "\ufeff["+good+"]"))
	if err != nil {
		t.Fatal(err)
	}
	if user, password, err := bridges[0].login(); user != "csi" || password != "pass:word" {
		t.Errorf("got %q, %q and %v", user, password, err)
	}
	for _, row := range [][3]string{
		{good, "", "names no bridge"},
		{"}", "}, " + good, "appears twice"},
		{"east", "East/1", "lower-case"},
		{"https", "http", "url must be like https"},
		{"login", "empty", "no NAME:PASSWORD"},
		{"}", `, "caFile": "empty"}`, "no certificate"},
		{"}", `, "insecure": true}`, "unknown field"},
	} {
		text := "[" + strings.Replace(good, row[0], row[1], 1) + "]"
		if _, err := Load(write("bridges.json", text)); err == nil || !strings.Contains(err.Error(), row[2]) {
			t.Errorf("%s gave %v, want %s", text, err, row[2])
		}
	}
}
