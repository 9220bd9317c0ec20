package awsfront

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/terraformproviderefa/terraform-provider-efa/internal/lab/awsfront/policy"
)

// WebIdentityProvider is the issuer whose tokens the lab takes. It takes any token that is not empty.
const WebIdentityProvider = "app.terraform.io"

var sessionName = regexp.MustCompile(`^[\w+=,.@-]{2,64}$`)

// principal is whoever holds an access key.
type principal struct {
	// arn is the user or the session; identity is the user or the session's role.
	arn, identity string
	role          string
	key           aws.Credentials
	backstage     bool
}

// identities holds the account's keys and what they have asked for.
type identities struct {
	principals map[string]*principal
	// denials counts the tests' reasons to refuse each action.
	denials map[string]int
	// needed holds the actions checked for each identity.
	needed map[string]map[string]bool
	// tokensFrom is the earliest signing time of an acceptable EKS token.
	tokensFrom time.Time
}

func newIdentities() identities {
	return identities{principals: map[string]*principal{}, denials: map[string]int{}, needed: map[string]map[string]bool{}}
}

func (a *Account) issueKey(p *principal) aws.Credentials {
	p.key.AccessKeyID, p.key.SecretAccessKey = "LAB"+rand.Text()[:17], rand.Text()
	a.principals[p.key.AccessKeyID] = p
	return p.key
}

// ExpireSessions ends the sessions given out so far, earlier than their holders expect.
func (a *Account) ExpireSessions() {
	a.change(func() {
		for _, p := range a.principals {
			p.key.Expires = time.Now()
		}
	})
}

func (r *request) authenticate() error {
	r.caller = r.principals[r.keyID]
	switch {
	case r.action == "AssumeRoleWithWebIdentity":
		r.caller = &principal{}
	case r.caller == nil:
		return usualFailure(r.service, r.action, http.StatusUnauthorized)
	case r.caller.key.Expired():
		const expired = "The security token included in the request is expired"
		return dialect(r.service, fail(http.StatusBadRequest, "RequestExpired", "Request has expired."),
			fail(http.StatusForbidden, "ExpiredTokenException", expired), fail(http.StatusForbidden, "ExpiredToken", expired))
	}
	return nil
}

func (r *request) getCallerIdentity(*sts.GetCallerIdentityInput) (*sts.GetCallerIdentityOutput, error) {
	return &sts.GetCallerIdentityOutput{Account: &r.ID, Arn: &r.caller.arn, UserId: &r.keyID}, nil
}

func (r *request) assumeRole(in *sts.AssumeRoleInput) (*sts.AssumeRoleOutput, error) {
	ask := policy.Request{Action: "sts:AssumeRole", Context: map[string]string{"sts:ExternalId": aws.ToString(in.ExternalId)}}
	if !r.trusts(aws.ToString(in.RoleArn), ask, r.caller.identity, r.ID, "arn:aws:iam::"+r.ID+":root") {
		return nil, denied("sts", r.caller.arn, ask.Action, aws.ToString(in.RoleArn))
	}
	key, user, err := r.startSession(*in.RoleArn, aws.ToString(in.RoleSessionName), in.DurationSeconds)
	return &sts.AssumeRoleOutput{Credentials: key, AssumedRoleUser: user}, err
}

func (r *request) assumeRoleWithWebIdentity(in *sts.AssumeRoleWithWebIdentityInput) (*sts.AssumeRoleWithWebIdentityOutput, error) {
	if strings.TrimSpace(aws.ToString(in.WebIdentityToken)) == "" {
		return nil, refuse("InvalidIdentityToken", "The web identity token is empty.")
	}
	ask := policy.Request{Action: "sts:AssumeRoleWithWebIdentity"}
	if !r.trusts(aws.ToString(in.RoleArn), ask, r.webIdentityProviderARN()) {
		return nil, fail(http.StatusForbidden, "AccessDenied", "Not authorized to perform %s", ask.Action)
	}
	key, user, err := r.startSession(*in.RoleArn, aws.ToString(in.RoleSessionName), in.DurationSeconds)
	return &sts.AssumeRoleWithWebIdentityOutput{Credentials: key, AssumedRoleUser: user}, err
}

func (a *Account) webIdentityProviderARN() string {
	return "arn:aws:iam::" + a.ID + ":oidc-provider/" + WebIdentityProvider
}

func (r *request) startSession(roleARN, name string, seconds *int32) (*ststypes.Credentials, *ststypes.AssumedRoleUser, error) {
	lifetime := cmp.Or(time.Duration(aws.ToInt32(seconds))*time.Second, time.Hour)
	if !sessionName.MatchString(name) {
		return nil, nil, refuse("ValidationError", "Value '%s' at 'roleSessionName' failed to satisfy constraint: %s", name, sessionName)
	}
	if lifetime < 15*time.Minute || lifetime > 12*time.Hour {
		return nil, nil, refuse("ValidationError", "Value at 'durationSeconds' must be between 900 and 43200")
	}
	p := &principal{
		arn: fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%s", r.ID, lastPart(roleARN), name), identity: roleARN, role: lastPart(roleARN),
		key: aws.Credentials{SessionToken: rand.Text(), CanExpire: true, Expires: time.Now().Add(cmp.Or(r.realism.SessionLifetime, lifetime))},
	}
	key := r.issueKey(p)
	return &ststypes.Credentials{
		AccessKeyId: &key.AccessKeyID, SecretAccessKey: &key.SecretAccessKey, SessionToken: &key.SessionToken, Expiration: &key.Expires,
	}, &ststypes.AssumedRoleUser{Arn: &p.arn, AssumedRoleId: new(key.AccessKeyID + ":" + name)}, nil
}

// lastPart is the name at the end of an ARN.
func lastPart(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }
