// The server of http/http.h, with a goroutine for each connection. It sets no deadlines.

package main

import (
	"context"
	"fmt"
	"net"
	"runtime"
)

const (
	receiveSize = 4096
	requestEnd  = "\r\n\r\n"
)

var reply = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 5\r\n\r\npong\n")

// countRequests is that of http.c. `matched` is how much of a request's end has arrived.
func countRequests(matched int, bytes []byte) (requests, nowMatched int) {
	for _, each := range bytes {
		switch each {
		case requestEnd[matched]:
			matched++
		case requestEnd[0]:
			matched = 1
		default:
			matched = 0
		}
		if matched == len(requestEnd) {
			matched = 0
			requests++
		}
	}
	return requests, matched
}

func converse(connection net.Conn) {
	defer connection.Close()
	bytes := make([]byte, receiveSize)
	requests, matched := 0, 0
	for {
		length, err := connection.Read(bytes)
		if err != nil {
			return
		}
		for requests, matched = countRequests(matched, bytes[:length]); requests > 0; requests-- {
			if _, err := connection.Write(reply); err != nil {
				return
			}
		}
	}
}

func runHTTP() {
	runtime.GOMAXPROCS(1)
	// Go sets TCP_NODELAY, as the others do. It would also send keep-alive probes, which they do not.
	config := net.ListenConfig{KeepAlive: -1}
	listener, err := config.Listen(context.Background(), "tcp4", "127.0.0.1:0")
	if err != nil {
		fail("cannot listen: %v", err)
	}
	fmt.Println("listening on", listener.Addr())
	for {
		connection, err := listener.Accept()
		if err != nil {
			fail("%v", err)
		}
		go converse(connection)
	}
}
