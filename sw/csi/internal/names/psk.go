package names

import (
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"regexp"
)

var pskForm = regexp.MustCompile(`^NVMeTLSkey-1:(0[0-2]):([A-Za-z0-9+/=]+):$`)

// configuredPSK is what nvme gen-tls-key prints. Its length chooses the hash.
type configuredPSK struct {
	value      []byte
	hashID     string
	hash       func() hash.Hash
	isRetained bool // It is used as it is, and not first bound to the host's NQN.
}

func parsePSK(text string) (key configuredPSK, ok bool) {
	parts := pskForm.FindStringSubmatch(text)
	if parts == nil {
		return key, false
	}
	decoded, err := base64.StdEncoding.DecodeString(parts[2])
	switch length := len(decoded) - crc32.Size; {
	case err == nil && length == sha256.Size:
		key = configuredPSK{decoded[:length], "01", sha256.New, parts[1] == "00"}
	case err == nil && length == sha512.Size384:
		key = configuredPSK{decoded[:length], "02", sha512.New384, parts[1] == "00"}
	default:
		return key, false
	}
	isIntact := crc32.ChecksumIEEE(key.value) == binary.LittleEndian.Uint32(decoded[len(key.value):])
	return key, isIntact && (key.isRetained || parts[1] == key.hashID)
}

// derive is HKDF-Extract, and then HKDF-Expand-Label of RFC 8446.
func (k configuredPSK) derive(secret []byte, label, context string) ([]byte, error) {
	info := binary.BigEndian.AppendUint16(nil, uint16(len(secret)))
	for _, part := range []string{"tls13 " + label, context} {
		info = append(append(info, byte(len(part))), part...)
	}
	return hkdf.Key(k.hash, secret, nil, string(info), len(secret))
}

// TLS returns the PSK identity, of version 1, and the key with which a host connects to a subsystem.
func (k Keys) TLS(host, subsystem string) (identity string, psk []byte, err error) {
	configured, ok := parsePSK(k.PSK)
	if !ok {
		return "", nil, errors.New("there is no key for TLS")
	}
	retained := configured.value
	if !configured.isRetained {
		if retained, err = configured.derive(retained, "HostNQN", host); err != nil {
			return "", nil, err
		}
	}
	mac := hmac.New(configured.hash, retained)
	fmt.Fprintf(mac, "%s %s NVMe-over-Fabrics", host, subsystem)
	digest := base64.StdEncoding.EncodeToString(mac.Sum(nil))
	psk, err = configured.derive(retained, "nvme-tls-psk", configured.hashID+" "+digest)
	return fmt.Sprintf("NVMe1R%s %s %s %s", configured.hashID, host, subsystem, digest), psk, err
}
