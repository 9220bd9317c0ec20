package awsfront

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

const (
	catalogAccount   = 111100000000
	motoStartTimeout = 3 * time.Minute
)

// Moto is one moto_server, shared by any number of accounts.
type Moto struct {
	url      *url.URL
	process  *exec.Cmd
	exited   chan struct{}
	client   *http.Client
	accounts atomic.Int64
	// catalog answers what is the same in every account, and so stays cached.
	catalog *ec2.Client
}

// StartMoto runs moto_server on a free local port and waits until it listens.
func StartMoto(ctx context.Context, program string, log io.Writer) (*Moto, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := listener.Addr().(*net.TCPAddr)
	if err := listener.Close(); err != nil {
		return nil, err
	}
	m := &Moto{
		url:     &url.URL{Scheme: "http", Host: address.String()},
		process: exec.Command(program, "-H", address.IP.String(), "-p", strconv.Itoa(address.Port)),
		exited:  make(chan struct{}),
		client:  &http.Client{Transport: &http.Transport{}},
	}
	m.process.Env = []string{
		"MOTO_IAM_LOAD_MANAGED_POLICIES=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false", "AWS_EC2_METADATA_DISABLED=true",
	}
	m.process.Stdout, m.process.Stderr = log, log
	m.process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	if err := m.process.Start(); err != nil {
		return nil, fmt.Errorf("starting moto: %w", err)
	}
	go func() {
		_ = m.process.Wait()
		close(m.exited)
	}()
	m.catalog = ec2.NewFromConfig(m.link(strconv.Itoa(catalogAccount), "ec2").config())
	if err := m.awaitListening(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Moto) awaitListening(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, motoStartTimeout)
	defer cancel()
	for {
		if conn, err := net.Dial("tcp", m.url.Host); err == nil {
			return conn.Close()
		}
		select {
		case <-m.exited:
			return fmt.Errorf("moto ended at start: %s", m.process.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("waiting for moto: %w", ctx.Err())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Close stops the server.
func (m *Moto) Close() error {
	_ = m.process.Process.Kill() // It may have ended already.
	<-m.exited
	return nil
}

// motoLink reaches one query service of one moto account. moto is slow, so reads are cached until the next write.
type motoLink struct {
	moto             *Moto
	account, service string

	mu    sync.Mutex
	cache map[string]reply
}

func (m *Moto) link(account, service string) *motoLink {
	return &motoLink{moto: m, account: account, service: service, cache: map[string]reply{}}
}

func (l *motoLink) send(ctx context.Context, form url.Values) (reply, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	body, write := form.Encode(), isWrite(form.Get("Action"))
	if write {
		clear(l.cache)
	} else if cached, ok := l.cache[body]; ok {
		return cached, nil
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, l.moto.url.String(), strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	req.Header.Set("X-Moto-Account-Id", l.account)
	// moto picks the service and region from the signature's scope, and checks nothing else.
	req.Header.Set("Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=lab/20260101/%s/%s/aws4_request, Signature=0", Region, l.service))
	resp, err := l.moto.client.Do(req)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	answer := reply{status: resp.StatusCode}
	if answer.body, err = io.ReadAll(resp.Body); err != nil {
		return reply{}, err
	}
	if !write && answer.status < http.StatusInternalServerError {
		l.cache[body] = answer
	}
	return answer, nil
}

// Do makes the link an HTTP client for the SDK.
func (l *motoLink) Do(req *http.Request) (*http.Response, error) {
	if err := req.ParseForm(); err != nil {
		return nil, err
	}
	answer, err := l.send(req.Context(), req.Form)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: answer.status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(answer.body))}, nil
}

func (l *motoLink) config() aws.Config {
	return aws.Config{
		Region: Region, BaseEndpoint: aws.String(l.moto.url.String()), HTTPClient: l,
		Credentials: aws.AnonymousCredentials{}, Retryer: func() aws.Retryer { return aws.NopRetryer{} },
	}
}
