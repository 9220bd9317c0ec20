package awsfront

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	tokenPrefix   = "k8s-aws-v1."
	clusterHeader = "x-k8s-aws-id"
	tokenValidity = 15 * time.Minute
)

var (
	stsHost         = regexp.MustCompile(`^sts(\.[a-z0-9-]+)?\.amazonaws\.com$`)
	tokenParameters = []string{
		"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-Expires",
		"X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
	}
)

// Token is the administrator's bearer token for a cluster.
func (a *Account) Token(cluster string) string { return a.TokenAt(cluster, time.Now()) }

// TokenAt is Token as signed at a given time.
func (a *Account) TokenAt(cluster string, at time.Time) string {
	target, _ := url.Parse(a.Endpoint + "/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60")
	return tokenPrefix + base64.RawURLEncoding.EncodeToString([]byte(presign(target, cluster, a.backstage, Region, at).String()))
}

// ExpireTokens refuses the EKS tokens signed so far, except those from Token.
func (a *Account) ExpireTokens() {
	// Signing times are whole seconds, so a renewed token can be told apart only from the next one.
	next := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(next))
	a.change(func() { a.tokensFrom = next })
}

func presign(target *url.URL, cluster string, key aws.Credentials, region string, at time.Time) *url.URL {
	req := &http.Request{Method: http.MethodGet, URL: target, Header: http.Header{}}
	req.Header.Set(clusterHeader, cluster)
	// Neither step can fail on a URL that has been parsed.
	signed, _, _ := v4.NewSigner().PresignHTTP(context.Background(), key, req, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", region, at)
	parsed, _ := url.Parse(signed)
	return parsed
}

// verifyToken does what EKS's authenticator and STS do between them, and returns the signer.
func (a *Account) verifyToken(token, cluster string) (*principal, error) {
	target, err := a.tokenURL(token)
	if err != nil {
		return nil, err
	}
	query := target.Query()
	scope := strings.Split(query.Get("X-Amz-Credential"), "/")
	signer := a.principals[scope[0]]
	if signer == nil || len(scope) != 5 {
		return nil, errors.New("the token's access key is unknown")
	}
	signedAt, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	switch {
	case err != nil:
		return nil, fmt.Errorf("the token's date: %w", err)
	case time.Since(signedAt).Abs() > tokenValidity || signedAt.Before(a.tokensFrom) && !signer.backstage:
		return nil, errors.New("the token has expired")
	case signer.key.Expired():
		return nil, errors.New("the session that signed the token has expired")
	}
	signature := query.Get("X-Amz-Signature")
	query.Del("X-Amz-Signature")
	target.RawQuery = query.Encode()
	if presign(target, cluster, signer.key, scope[2], signedAt).Query().Get("X-Amz-Signature") != signature {
		return nil, fmt.Errorf("the token's signature is not valid for cluster %s", cluster)
	}
	return signer, nil
}

func (a *Account) tokenURL(token string) (*url.URL, error) {
	encoded, ok := strings.CutPrefix(token, tokenPrefix)
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return nil, errors.New("not an EKS token")
	}
	target, err := url.Parse(string(text))
	if err != nil {
		return nil, errors.New("the token does not hold a URL")
	}
	query := target.Query()
	expires, err := strconv.Atoi(query.Get("X-Amz-Expires"))
	switch {
	case "http://"+target.Host != a.Endpoint && !stsHost.MatchString(target.Host):
		return nil, fmt.Errorf("the token's host %s is not STS", target.Host)
	case query.Get("Action") != "GetCallerIdentity":
		return nil, errors.New("the token's action is not GetCallerIdentity")
	case err != nil || expires < 0 || expires > int(tokenValidity.Seconds()):
		return nil, errors.New("the token's X-Amz-Expires is not between 0 and 900")
	case slices.ContainsFunc(keys(query), func(name string) bool { return !slices.Contains(tokenParameters, name) }):
		return nil, fmt.Errorf("the token has an unexpected parameter among %v", keys(query))
	}
	return target, nil
}
