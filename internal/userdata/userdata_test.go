package userdata

import (
	"encoding/base64"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const (
	script   = "#!/bin/bash\necho \"$HOME\" > /tmp/x\n"
	kubelet  = "---\napiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  kubelet:\n    config: {maxPods: 30}\n"
	document = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n" +
		"--//\nContent-Type: text/x-shellscript; charset=\"us-ascii\"\n\n" + script +
		"\n--//\nContent-Type: application/node.eks.aws\n\n" + kubelet + "\n--//--\n"
	oneLine = `{"kind": "NodeConfig", "apiVersion": "node.eks.aws/v1alpha1"}`
)

func render(t rapid.TB, config Config) (string, []part) {
	t.Helper()
	rendered, err := config.Render()
	if err != nil {
		t.Fatal(err)
	}
	parts, err := parse(rendered)
	if err != nil {
		t.Fatal(err)
	}
	return rendered, parts
}

func TestOwnNodeConfig(t *testing.T) {
	_, parts := render(t, Config{LocalStorage: "RAID0", Join: &Cluster{Name: "123", Endpoint: "https://x", CertificateAuthority: "Q0E=", ServiceCIDR: "10.100.0.0/16"}})
	want := `apiVersion: node.eks.aws/v1alpha1
kind: NodeConfig
spec:
  cluster:
    apiServerEndpoint: https://x
    certificateAuthority: Q0E=
    cidr: 10.100.0.0/16
    name: "123"
  instance:
    localStorage:
      strategy: RAID0
`
	if len(parts) != 1 || parts[0].mediaType != nodeConfigType || parts[0].body != want {
		t.Errorf("parts = %+v, want one NodeConfig:\n%s", parts, want)
	}
}

func TestMergesWhateverTheLineEndings(t *testing.T) {
	encoded := "Content-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\n" +
		base64.StdEncoding.EncodeToString([]byte(strings.ReplaceAll(script, "\n", "\r\n")))
	nested := "Content-Type: multipart/mixed; boundary=outer\n\n--outer\n" + document + "\n--outer--\n"
	for custom, want := range map[string][]string{
		script: {script}, kubelet: {kubelet}, encoded: {script}, document: {script, kubelet}, nested: {script, kubelet},
		oneLine:                            {oneLine},
		"#cloud-config\npackages: [git]\n": {"#cloud-config\npackages: [git]\n"},
		"#!/bin/sh\necho héllo\n":          {"#!/bin/sh\necho héllo\n"},
	} {
		for _, saved := range []string{custom, strings.ReplaceAll(custom, "\n", "\r\n"), strings.ReplaceAll(custom, "\n", "\r"), "\ufeff\n" + custom} {
			rendered, parts := render(t, Config{LocalStorage: "Mount", Custom: saved})
			if err := Check(saved); err != nil || len(parts) != len(want)+1 || !Equivalent(saved, custom) {
				t.Fatalf("%q: error %v, parts %+v", saved, err, parts)
			}
			for i, body := range want {
				if parts[i+1].body != body || !strings.Contains(rendered, body) && !strings.Contains(rendered, "base64") {
					t.Errorf("%q: part %d is %q, want %q", saved, i+1, parts[i+1].body, body)
				}
			}
			if back := Recover(rendered); back.LocalStorage != "Mount" || !Equivalent(back.Custom, custom) {
				t.Errorf("%q came back as %+v", saved, back)
			}
		}
	}
}

func TestCheck(t *testing.T) {
	for custom, want := range map[string]string{
		"#!/bin/bash\n  sudo /etc/eks/bootstrap.sh train\n":         "runs /etc/eks/bootstrap.sh",
		"#cloud-config\nruncmd:\n- amazon-linux-extras install x\n": "runs amazon-linux-extras",
		"#!/bin/bash\n# was: /etc/eks/bootstrap.sh\n":               "",
		"[settings.kubernetes]\nmax-pods = 3\n":                     "TOML",
		base64.StdEncoding.EncodeToString([]byte(script)):           "base64",
		"echo hello\n": "starts with #!",
		"Content-Type: text/x-shellscript\n\necho hello\n":           "does not start with #!",
		"apiVersion: node.eks.aws/v1alpha1\nkind: Config\n":          `kind "Config"`,
		"apiVersion: node.eks.aws/v1alpha1\nspec: [\n":               "malformed",
		strings.TrimSuffix(document, "--//--\n"):                     "not a complete MIME document",
		strings.Replace(document, `boundary="//"`, "boundary=zz", 1): "not a complete MIME document",
		script + strings.Repeat("#", 13_000):                         "",
		script + strings.Repeat("#", 14_500):                         "EC2 allows 16384",
		script + strings.Repeat("#", 1<<20):                          "EC2 allows 16384",
	} {
		if err := Check(custom); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("Check(%.60q) = %v, want %q", custom, err, want)
		}
	}
}

func TestScriptsStayText(t *testing.T) {
	earlier, _ := render(t, Config{Custom: script})
	rapid.Check(t, func(t *rapid.T) {
		custom := script + rapid.OneOf(rapid.String(), rapid.Just(earlier)).Draw(t, "text")
		rendered, _ := render(t, Config{LocalStorage: NoLocalStorage, Custom: custom})
		if got, want := Recover(rendered), (Config{LocalStorage: NoLocalStorage, Custom: lineEndings.Replace(custom)}); got != want {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func TestEquivalent(t *testing.T) {
	const script = "#!/bin/sh\necho hi\n"
	for other, want := range map[string]bool{
		"#!/bin/sh\necho hi":                 true,
		"\ufeff#!/bin/sh\r\necho hi\r\n\r\n": true,
		"#!/bin/sh\necho  hi\n":              false,
		"#!/bin/sh\n\necho hi\n":             false,
		"":                                   false,
	} {
		if got := Equivalent(script, other); got != want {
			t.Errorf("Equivalent(%q, %q) = %v", script, other, got)
		}
	}
}
