package collective

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestALengthAloneAllocatesLittle(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := readFrame(bytes.NewReader([]byte{byte(frameData), 0, 0, 0, 0x40, 'x'}), maxPayload)
	runtime.ReadMemStats(&after)
	require.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
}

// FuzzWire gives the same bytes to each decoder that a peer or a stranger can reach.
func FuzzWire(f *testing.F) {
	config := Config{Rank: 1, Size: 2}
	bundle, err := pack([][]byte{{1}, nil, {2, 3}})
	require.NoError(f, err)
	for _, seed := range []func(io.Writer) error{
		func(w io.Writer) error {
			require.NoError(f, writeMessage(w, newHello(config)))
			return writeMessage(w, []byte("proof"))
		},
		frame{frameData, bundle}.write,
		frame{frameBeat, encodeFixed(uint64(7))}.write,
		frame{frameEnd, encodeFixed(member{1, "node1"}.status(Lost, StageFill, "gone"))}.write,
	} {
		var wire bytes.Buffer
		require.NoError(f, seed(&wire))
		f.Add(wire.Bytes())
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		stranger := func() io.ReadWriter {
			return struct {
				io.Reader
				io.Writer
			}{bytes.NewReader(wire), io.Discard}
		}
		_, err := interview(stranger(), newHello(Config{Size: 2}), "token")
		require.Error(t, err, "admitted without the token")
		_, err = apply(stranger(), newHello(config), "token")
		require.Error(t, err, "joined a rank 0 without the token")

		received, err := readFrame(stranger(), maxPayload)
		if err != nil {
			return
		}
		var again bytes.Buffer
		require.NoError(t, received.write(&again))
		require.True(t, bytes.HasPrefix(wire, again.Bytes()))
		if payloads, err := unpack(received.payload, 3); err == nil {
			require.LessOrEqual(t, len(bytes.Join(payloads, nil)), len(received.payload)-3)
		}
		_ = decodeValue(received.payload, new([]sample))
		m := &monitor{ended: make(chan struct{})}
		m.receive(&neighbour{}, received)
		if err := m.err(); err != nil {
			require.Contains(t, err.Error(), "rank")
		}
	})
}
