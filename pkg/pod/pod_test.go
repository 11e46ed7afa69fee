package pod

import (
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func ExampleNumber() {
	left, right := &ID{Virtual: 7}, &ID{Virtual: 3}
	fmt.Println(Number([]*ID{left, nil, right, {Virtual: 7}}))
	// Output: [0 -1 1 0]
}

func TestADescriptorGoesOnceToTheHolderOfItsKey(t *testing.T) {
	read, write, err := os.Pipe()
	require.NoError(t, err)
	defer read.Close()
	defer write.Close()
	c, err := openCounter(t.Context())
	require.NoError(t, err)
	ticket := Ticket{Socket: c.address, Key: c.deposit(int(write.Fd()))}

	silent, err := net.Dial("unix", c.address)
	require.NoError(t, err)
	defer silent.Close()
	_, err = collect(t.Context(), Ticket{Socket: c.address}, time.Minute)
	require.Error(t, err, "a wrong key")

	fd, err := collect(t.Context(), ticket, time.Minute)
	require.NoError(t, err)
	borrowed := os.NewFile(uintptr(fd), "borrowed")
	defer borrowed.Close()
	_, err = borrowed.WriteString("x")
	require.NoError(t, err)
	got := make([]byte, 1)
	_, err = read.Read(got)
	require.NoError(t, err)
	assert.Equal(t, "x", string(got))

	_, err = collect(t.Context(), ticket, time.Minute)
	require.Error(t, err, "a used key")
	require.NoError(t, c.close(), "a silent caller does not hold it up")
}

func TestATicketCannotNameAnotherSocket(t *testing.T) {
	_, err := collect(t.Context(), Ticket{Socket: t.TempDir() + "/socket"}, time.Minute)
	require.ErrorContains(t, err, "is not a lender's socket")
}
