package proc

import (
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
)

// Serve starts a server inside this process, with TLS if settings are given. Its Addr is the address that it got.
func Serve(address string, settings *tls.Config, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	server := &http.Server{Addr: listener.Addr().String(), Handler: handler, TLSConfig: settings, ErrorLog: Quiet}
	go func() {
		if settings == nil {
			_ = server.Serve(listener)
		} else {
			_ = server.ServeTLS(listener, "", "")
		}
	}()
	return server, nil
}

// Quiet drops reports of cut connections, which are routine in a lab.
var Quiet = log.New(io.Discard, "", 0)
