package collective

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"net"

	"github.com/fxamacker/cbor/v2"
)

// maxPayload bounds one message, and so the values of all ranks in one Gather.
const maxPayload = 1 << 30

var errMalformed = errors.New("malformed message")

type frameKind uint8

const (
	frameData      frameKind = iota + 1 // part of an exchange
	frameBeat                           // a heartbeat, with the sequence number of the latest step known to have failed
	frameEnd                            // the Status that ended the group
	frameBye                            // the last frame of a rank that leaves in good order
	frameHandshake                      // a message of joining by socket
)

// frame is one message between two ranks: its kind, a 32-bit length, and the payload.
type frame struct {
	kind    frameKind
	payload []byte
}

const (
	frameHeaderBytes = 5
	firstReadBytes   = 64 << 10
)

func (f frame) write(w io.Writer) error {
	header := binary.LittleEndian.AppendUint32([]byte{byte(f.kind)}, uint32(len(f.payload)))
	_, err := (&net.Buffers{header, f.payload}).WriteTo(w)
	return err
}

// readFrame doubles its buffer as bytes arrive, and allocates little on the word of a header alone.
func readFrame(r io.Reader, limit int) (frame, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	length := int(binary.LittleEndian.Uint32(header[1:]))
	if length > limit {
		return frame{}, errMalformed
	}
	var payload []byte
	for have := 0; have < length; have = len(payload) {
		payload = append(payload, make([]byte, min(length-have, max(have, firstReadBytes)))...)
		if _, err := io.ReadFull(r, payload[have:]); err != nil {
			return frame{}, err
		}
	}
	return frame{frameKind(header[0]), payload}, nil
}

// encodeFixed encodes plain data of a fixed size.
func encodeFixed(value any) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		panic(err) // the type is not plain data
	}
	return data
}

func decodeFixed(data []byte, into any) error {
	if n, err := binary.Decode(data, binary.LittleEndian, into); err != nil || n != len(data) {
		return errMalformed
	}
	return nil
}

func checkSize(bytes int) error {
	if bytes > maxPayload {
		return fmt.Errorf("cannot share %d bytes between ranks at once; the limit is %d", bytes, maxPayload)
	}
	return nil
}

// pack joins payloads, each after its length.
func pack(payloads [][]byte) ([]byte, error) {
	size := 0
	for _, payload := range payloads {
		size += binary.MaxVarintLen32 + len(payload)
	}
	if err := checkSize(size); err != nil {
		return nil, err
	}
	bundle := make([]byte, 0, size)
	for _, payload := range payloads {
		bundle = append(binary.AppendUvarint(bundle, uint64(len(payload))), payload...)
	}
	return bundle, nil
}

func unpack(bundle []byte, count int) ([][]byte, error) {
	payloads := make([][]byte, count)
	for i := range payloads {
		length, n := binary.Uvarint(bundle)
		if n <= 0 || length > uint64(len(bundle)-n) {
			return nil, errMalformed
		}
		end := n + int(length)
		payloads[i], bundle = bundle[n:end:end], bundle[end:]
	}
	if len(bundle) > 0 {
		return nil, errMalformed
	}
	return payloads, nil
}

// valueDecoder takes whatever fits in a message: the decoder checks each length against the bytes present.
var valueDecoder, _ = cbor.DecOptions{MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32, UTF8: cbor.UTF8DecodeInvalid}.DecMode()

func encodeValue(value any) (payload []byte, err error) {
	payload, raw := value.([]byte)
	if !raw {
		if payload, err = cbor.Marshal(value); err != nil {
			return nil, err
		}
	}
	return payload, checkSize(len(payload))
}

func decodeValue(payload []byte, into any) error {
	if raw, ok := into.(*[]byte); ok {
		*raw = payload
		return nil
	}
	return valueDecoder.Unmarshal(payload, into)
}

// digestOf hashes a sequence of texts.
func digestOf(texts func(add func(string))) uint64 {
	hash := fnv.New64a()
	var buffer []byte
	texts(func(text string) {
		buffer = append(binary.AppendUvarint(buffer[:0], uint64(len(text))), text...)
		hash.Write(buffer)
	})
	return hash.Sum64()
}
