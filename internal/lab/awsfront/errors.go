package awsfront

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"net/http"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"github.com/google/uuid"
)

// failure is an error as AWS sends it.
type failure struct {
	status        int
	code, message string
}

func (f *failure) Error() string     { return f.code + ": " + f.message }
func (f *failure) ErrorCode() string { return f.code }

func fail(status int, code, format string, args ...any) *failure {
	return &failure{status, code, fmt.Sprintf(format, args...)}
}

func refuse(code, format string, args ...any) error {
	return fail(http.StatusBadRequest, code, format, args...)
}

func invalidValue(format string, args ...any) error {
	return refuse("InvalidParameterValue", format, args...)
}

func invalidParameter(format string, args ...any) error {
	return refuse("InvalidParameterException", format, args...)
}

func invalidRequest(format string, args ...any) error {
	return refuse("InvalidRequestException", format, args...)
}

func inUse(format string, args ...any) error {
	return fail(http.StatusConflict, "ResourceInUseException", format, args...)
}

func notFound(format string, args ...any) error {
	return fail(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

// asFailure passes on the front's and moto's refusals. Anything else is the lab's own fault.
func asFailure(err error) *failure {
	var own *failure
	var api smithy.APIError
	var response *smithyhttp.ResponseError
	switch {
	case errors.As(err, &own):
		return own
	case errors.As(err, &api) && errors.As(err, &response):
		return &failure{response.HTTPStatusCode(), api.ErrorCode(), api.ErrorMessage()}
	default:
		return &failure{http.StatusInternalServerError, "InternalError", "lab: " + err.Error()}
	}
}

func errorReply(service string, f *failure) reply {
	answer := reply{status: f.status}
	detail := fmt.Sprintf("<Code>%s</Code><Message>%s</Message>", f.code, html.EscapeString(f.message))
	switch service {
	case "eks":
		answer.errorType = f.code
		answer.body, _ = json.Marshal(map[string]string{"message": f.message})
	case "ec2":
		answer.body = fmt.Appendf(nil, "<Response><Errors><Error>%s</Error></Errors><RequestID>%s</RequestID></Response>", detail, uuid.NewString())
	default:
		answer.body = fmt.Appendf(nil, "<ErrorResponse><Error>%s</Error><RequestId>%s</RequestId></ErrorResponse>", detail, uuid.NewString())
	}
	return answer
}

// dialect picks one of three spellings: EC2's, EKS's, or that of IAM and STS.
func dialect[T any](service string, ec2, eks, other T) T {
	switch service {
	case "ec2":
		return ec2
	case "eks":
		return eks
	default:
		return other
	}
}

// usualFailure is how a service words the error that a status stands for.
func usualFailure(service, action string, status int) *failure {
	switch status {
	case http.StatusUnauthorized:
		return dialect(service,
			fail(status, "AuthFailure", "AWS was not able to validate the provided access credentials"),
			fail(http.StatusForbidden, "UnrecognizedClientException", "The security token included in the request is invalid."),
			fail(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid."))
	case http.StatusForbidden:
		return denied(service, "arn:aws:iam::111100000000:user/admin", service+":"+action, "*")
	case http.StatusTooManyRequests:
		return dialect(service,
			fail(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."),
			fail(status, "TooManyRequestsException", "Too Many Requests"),
			fail(http.StatusBadRequest, "Throttling", "Rate exceeded"))
	case http.StatusInternalServerError:
		return fail(status, dialect(service, "InternalError", "ServerException", "InternalFailure"), "An internal error has occurred.")
	case http.StatusServiceUnavailable:
		return fail(status, dialect(service, "Unavailable", "ServiceUnavailableException", "ServiceUnavailable"), "The service is unavailable.")
	default:
		return fail(status, dialect(service, "InvalidRequest", "InvalidRequestException", "ValidationError"), "The request was refused.")
	}
}

func denied(service, caller, action, resource string) *failure {
	return fail(http.StatusForbidden, dialect(service, "UnauthorizedOperation", "AccessDeniedException", "AccessDenied"),
		"%sUser: %s is not authorized to perform: %s on resource: %s because no identity-based policy allows the %s action",
		dialect(service, "You are not authorized to perform this operation. ", "", ""), caller, action, resource, action)
}
