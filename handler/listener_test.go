package handler

import (
	"io"
	"net"
	"testing"
	"testing/iotest"
)

func TestAConnectionLosesNothingToReadsOfOneByte(t *testing.T) {
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(client, "every byte")
	client.Close()
	conn, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if got, err := io.ReadAll(iotest.OneByteReader(conn)); string(got) != "every byte" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}
