package collective

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
)

// The handshake has four messages, and proves to each side that the other has the token without sending it:
//
//	worker: hello    rank 0: hello    worker: proof    rank 0: admission
const (
	marker = "transferbench"
	// protocol changes whenever ranks of different builds could misread each other.
	protocol          = 1
	maxHandshakeBytes = 1024
)

var errStranger = errors.New("it does not speak transferbench's protocol")

type hello struct {
	Marker        string
	Protocol      int
	Version, Host string
	Rank, Size    int
	Nonce         string
}

func newHello(config Config) hello {
	return hello{marker, protocol, config.Version, config.Host, config.Rank, config.Size, rand.Text()}
}

// conflict says why a rank cannot be in rank 0's group, or returns nil.
func (h hello) conflict(root hello) error {
	switch {
	case h.Protocol != root.Protocol || h.Version != root.Version:
		return fmt.Errorf("it runs version %.64q (protocol %d) but rank 0 runs %.64q (protocol %d)", h.Version, h.Protocol, root.Version, root.Protocol)
	case h.Size != root.Size:
		return fmt.Errorf("it expects %d ranks but rank 0 expects %d (TB_NUM_RANKS)", h.Size, root.Size)
	case h.Rank < 1 || h.Rank >= root.Size:
		return fmt.Errorf("only ranks 1 to %d can join (TB_RANK)", root.Size-1)
	}
	return nil
}

type admission struct {
	Refusal string
	Proof   []byte
}

// refusal is an answer that trying again will not change.
type refusal struct{ error }

// prove binds the token to who is speaking, and to both nonces.
func prove(token string, speaker, listener hello) []byte {
	mac := hmac.New(sha256.New, []byte(token))
	fmt.Fprintf(mac, "%d %q %d %q", speaker.Rank, speaker.Nonce, listener.Rank, listener.Nonce)
	return mac.Sum(nil)
}

func writeMessage(w io.Writer, message any) error {
	payload, err := encodeValue(message)
	if err != nil {
		return err
	}
	return frame{frameHandshake, payload}.write(w)
}

func readMessage(r io.Reader, into any) error {
	f, err := readFrame(r, maxHandshakeBytes)
	if err != nil && !errors.Is(err, errMalformed) {
		return err
	}
	if f.kind != frameHandshake || decodeValue(f.payload, into) != nil {
		return errStranger
	}
	return nil
}

func readHello(r io.Reader) (hello, error) {
	var h hello
	err := readMessage(r, &h)
	if err == nil && h.Marker != marker {
		err = errStranger
	}
	return h, err
}

// apply is a worker's side of the handshake. It returns rank 0's hello.
func apply(conn io.ReadWriter, own hello, token string) (hello, error) {
	if err := writeMessage(conn, own); err != nil {
		return hello{}, err
	}
	root, err := readHello(conn)
	if err != nil {
		return root, err
	}
	if err := writeMessage(conn, prove(token, own, root)); err != nil {
		return root, err
	}
	var answer admission
	switch err := readMessage(conn, &answer); {
	case err != nil:
		return root, err
	case answer.Refusal != "":
		return root, refusal{fmt.Errorf("refused: %s", printable(answer.Refusal))}
	case root.Rank != 0 || !hmac.Equal(answer.Proof, prove(token, root, own)):
		return root, refusal{errors.New("it does not have this rank's TB_TOKEN")}
	}
	return root, nil
}

// interview is rank 0's side of the handshake, up to its answer. A worker that cannot join gives a refusal.
func interview(conn io.ReadWriter, own hello, token string) (hello, error) {
	worker, err := readHello(conn)
	if err != nil {
		return worker, err
	}
	if err := writeMessage(conn, own); err != nil {
		return worker, err
	}
	var proof []byte
	if err := readMessage(conn, &proof); err != nil {
		return worker, err
	}
	if !hmac.Equal(proof, prove(token, worker, own)) {
		return worker, refusal{errors.New("its TB_TOKEN is not rank 0's")}
	}
	if err := worker.conflict(own); err != nil {
		return worker, refusal{err}
	}
	return worker, nil
}

// printable keeps a stranger's text from steering a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return '?'
	}, text)
}
