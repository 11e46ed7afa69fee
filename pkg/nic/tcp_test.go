package nic

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"transferbench/internal/host"
	"transferbench/pkg/topology"
	"transferbench/pkg/transfer"
)

const flowBytes = 1024

// loopbackEnd opens an endpoint with some flows of one lane each.
func loopbackEnd(t *testing.T, passive bool, timeout time.Duration, count int) Endpoint {
	t.Helper()
	memory, err := host.Alloc(t.Context(), 0, flowBytes)
	require.NoError(t, err)
	settings := Settings{
		Transport: topology.TCP, NIC: "tcp:lo", Passive: passive, Repeats: 1, Timeout: timeout,
		Options: transfer.DefaultOptions(&topology.Host{}).NIC,
	}
	flow := Flow{Address: memory.Address(), Lanes: []transfer.Span{{Bytes: flowBytes}}, Source: !passive}
	endpoint, err := Open(t.Context(), settings, slices.Repeat([]Flow{flow}, count))
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, endpoint.Close())
		assert.NoError(t, memory.Free())
	})
	return endpoint
}

func offered(t *testing.T, endpoint Endpoint) (address tcpAddress, socket string) {
	t.Helper()
	_, err := binary.Decode(endpoint.Address(0), binary.BigEndian, &address)
	require.NoError(t, err)
	return address, netip.AddrPortFrom(netip.AddrFrom16(address.Host).Unmap(), address.Port).String()
}

// mockPeer returns the address of a listener of the test's own, which gives each connection to serve.
func mockPeer(t *testing.T, serve func(net.Conn)) []byte {
	t.Helper()
	socket, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	go func() {
		if conn, err := socket.Accept(); err == nil {
			defer conn.Close()
			serve(conn)
		}
	}()
	at := socket.Addr().(*net.TCPAddr).AddrPort()
	address, err := binary.Append(nil, binary.BigEndian, tcpAddress{Host: at.Addr().As16(), Port: at.Port(), Bytes: flowBytes, Lanes: 1})
	require.NoError(t, err)
	return address
}

func swallow(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

func TestOnlyTheTestsOwnStreamsAreAdmitted(t *testing.T) {
	passive := loopbackEnd(t, true, time.Minute, 1)
	address, socket := offered(t, passive)
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", socket)
		require.NoError(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	dial() // Says nothing, and must hold nobody up.
	for _, hello := range []tcpHello{{Password: [16]byte{1}}, {Password: address.Password, Lane: 1}} {
		conn := dial()
		require.NoError(t, binary.Write(conn, binary.BigEndian, hello))
		reply, err := io.ReadAll(conn)
		require.NoError(t, err)
		assert.Empty(t, reply)
	}

	require.NoError(t, loopbackEnd(t, false, time.Minute, 1).Connect(t.Context(), [][]byte{passive.Address(0)}))
	assert.Eventually(t, func() bool {
		conn, err := net.Dial("tcp", socket)
		return err != nil || conn.Close() != nil
	}, 10*time.Second, 10*time.Millisecond, "the listener closes once the flow is complete")
}

func TestAListenerMustProveItselfToo(t *testing.T) {
	echo := mockPeer(t, func(conn net.Conn) {
		_, _ = conn.Write([]byte("not the expected reply"))
		swallow(conn)
	})
	err := loopbackEnd(t, false, time.Minute, 1).Connect(t.Context(), [][]byte{echo})
	assert.ErrorContains(t, err, "is not the other end of this transfer")
}

func TestSilentPeersShareOneTimeout(t *testing.T) {
	const silent, timeout = 16, time.Second
	peers := [][]byte{}
	for range silent {
		peers = append(peers, mockPeer(t, swallow))
	}
	peers = append(peers, loopbackEnd(t, true, time.Minute, 1).Address(0))
	active := loopbackEnd(t, false, timeout, len(peers))
	start := time.Now()
	var failures FlowErrors
	require.ErrorAs(t, active.Connect(t.Context(), peers), &failures)
	assert.Less(t, time.Since(start), silent*timeout/2)
	assert.Len(t, failures, silent)
	assert.NotContains(t, failures, silent)
	assert.ErrorContains(t, failures[0], "stream 1 of 1: connect: ")
}

func TestAWriteIsNotOverUntilItIsAcknowledged(t *testing.T) {
	mute := mockPeer(t, func(conn net.Conn) {
		_, _ = conn.Write(make([]byte, len(tcpAddress{}.Reply)))
		swallow(conn)
	})
	active := loopbackEnd(t, false, time.Second, 1)
	require.NoError(t, active.Connect(t.Context(), [][]byte{mute}))
	assert.ErrorContains(t, active.Workers()[0](t.Context()), "recv: nothing moved for 1s")
}

func TestAPassiveEndHasItsOwnDeadline(t *testing.T) {
	passive := loopbackEnd(t, true, time.Second, 1)
	require.NoError(t, loopbackEnd(t, false, time.Minute, 1).Connect(t.Context(), [][]byte{passive.Address(0)}))
	assert.ErrorContains(t, passive.Workers()[0](t.Context()), "nothing moved for 1s")
}

func TestTCPRefusesGPUMemory(t *testing.T) {
	settings := Settings{Transport: topology.TCP, NIC: "tcp:lo", Repeats: 1, Timeout: time.Second, Options: transfer.NICOptions{ChunkBytes: 4, PollBatch: 1}}
	onGPU := Flow{Lanes: []transfer.Span{{Bytes: 4}}, DMABuf: func() (int, int64, error) { return 0, 0, nil }}
	_, err := Open(t.Context(), settings, []Flow{onGPU})
	assert.ErrorContains(t, err, "TCP cannot reach GPU memory")
}
