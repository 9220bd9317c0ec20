package userdata

import (
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"strings"
)

const (
	scriptType      = "text/x-shellscript"
	cloudConfigType = "text/cloud-config"
	boothookType    = "text/cloud-boothook"
	nodeConfigType  = "application/node.eks.aws"
	encodingHeader  = "Content-Transfer-Encoding"
)

var (
	lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	mimeStart   = regexp.MustCompile(`(?i)^(MIME-Version|Content-Type):`)
	nodeConfig  = regexp.MustCompile(`(?m)(^|,)\W*apiVersion\W+node\.eks\.aws/`) // in JSON, it may follow a comma
)

// part is one decoded leaf of a MIME document. Its header holds only what the document's author added.
type part struct {
	mediaType string
	header    textproto.MIMEHeader
	body      string
}

// parse reads a script, a cloud-config, a NodeConfig or a MIME document of them.
// Its errors leave out those of the MIME reader, which quote the text.
func parse(text string) ([]part, error) {
	text = strings.TrimLeft(lineEndings.Replace(text), "\ufeff \t\n")
	if text == "" {
		return nil, nil
	}
	if !mimeStart.MatchString(text) {
		mediaType := typeOf(text)
		if mediaType == "" {
			return nil, errors.New("it must be plain text that starts with #! (a script), #cloud-config or " +
				"MIME-Version, or be a NodeConfig. Amazon Linux 2023 ignores anything else, " +
				"such as base64 or Bottlerocket's TOML")
		}
		return []part{{mediaType: mediaType, header: textproto.MIMEHeader{}, body: text}}, nil
	}
	message, err := mail.ReadMessage(strings.NewReader(text))
	if err != nil {
		return nil, errors.New("its MIME header is malformed. Put an empty line after the last header")
	}
	parts, err := leaves(textproto.MIMEHeader(message.Header), message.Body)
	if err != nil {
		return nil, errors.New("it is not a complete MIME document. Check each boundary line, that the last ends " +
			"with --, and that each part has a Content-Type, an empty line and a body in the encoding that it names")
	}
	return parts, nil
}

func typeOf(text string) string {
	switch {
	case strings.HasPrefix(text, "#!"):
		return scriptType
	case strings.HasPrefix(text, "#cloud-config"):
		return cloudConfigType
	case strings.HasPrefix(text, "#cloud-boothook"):
		return boothookType
	case nodeConfig.MatchString(text):
		return nodeConfigType
	}
	return ""
}

func leaves(header textproto.MIMEHeader, body io.Reader) ([]part, error) {
	mediaType, params, err := mime.ParseMediaType(header.Get("Content-Type"))
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		leaf, err := decode(mediaType, header, body)
		return []part{leaf}, err
	}
	var parts []part
	reader := multipart.NewReader(body, params["boundary"])
	for {
		next, err := reader.NextPart()
		if err == io.EOF { //nolint:errorlint // A document cut short gives a wrapped EOF, which is an error.
			return parts, nil
		}
		if err != nil {
			return nil, err
		}
		nested, err := leaves(next.Header, next)
		if err != nil {
			return nil, err
		}
		parts = append(parts, nested...)
	}
}

func decode(mediaType string, header textproto.MIMEHeader, body io.Reader) (part, error) {
	if strings.EqualFold(header.Get(encodingHeader), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	raw, err := io.ReadAll(body)
	text := string(raw)
	if strings.HasPrefix(mediaType, "text/") || mediaType == nodeConfigType {
		text = strings.TrimLeft(lineEndings.Replace(text), "\ufeff\n")
	}
	for _, name := range []string{"Content-Type", "Mime-Version", encodingHeader} {
		header.Del(name)
	}
	return part{mediaType: mediaType, header: header, body: text}, err
}
