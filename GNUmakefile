# Each target installs the programs that it lacks into LAB_TOOLS.
export LAB_TOOLS ?= $(CURDIR)/.lab
export AWS_EC2_METADATA_DISABLED = true
export CHECKPOINT_DISABLE = 1

VERSION ?= 0.1.0
PLATFORM = $(shell go env GOOS)_$(shell go env GOARCH)
PLUGINS ?= $(HOME)/.terraform.d/plugins
SETUP = go run ./internal/lab/cmd/setup
LAB = .lab/bin/lab

.PHONY: build install demo lab test lint docs setup $(LAB)

build:
	CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)' -o terraform-provider-efa .

# Terraform and OpenTofu both look in PLUGINS, each under its own registry's name.
install: build
	for host in registry.terraform.io registry.opentofu.org; do \
	  dir="$(PLUGINS)/$$host/terraformproviderefa/efa/$(VERSION)/$(PLATFORM)"; \
	  mkdir -p "$$dir" && cp terraform-provider-efa "$$dir/terraform-provider-efa_v$(VERSION)" || exit; \
	done

demo: $(LAB)
	@$(LAB) demo

# CMD goes to the shell as typed: make expands nothing in it.
unexport CMD
lab: export LAB_COMMAND := $(value CMD)
lab: $(LAB)
	@$(LAB) run $${LAB_COMMAND:+sh -c "$$LAB_COMMAND"}

# The download overlaps the compile.
$(LAB):
	@echo 'lab: building the lab (minutes, the first time)' >&2
	@$(SETUP) tools & go build -ldflags='-s -w' -o $@ ./internal/lab/cmd/lab; built=$$?; wait $$! && exit $$built

test:
	$(SETUP) tools kwok jobset peers
	go test -timeout 60m -parallel 4 $(TESTARGS) ./...

lint:
	$(SETUP) tools linters
	"$(LAB_TOOLS)/linters/bin/golangci-lint" run
	"$(LAB_TOOLS)/tools/bin/terraform" fmt -check -diff -recursive examples
	"$(LAB_TOOLS)/linters/bin/actionlint"

docs:
	$(SETUP) tools docs
	PATH="$(LAB_TOOLS)/tools/bin:$$PATH" "$(LAB_TOOLS)/docs/bin/tfplugindocs" generate --provider-name efa
	PATH="$(LAB_TOOLS)/tools/bin:$$PATH" "$(LAB_TOOLS)/docs/bin/tfplugindocs" validate --provider-name efa

setup:
	$(SETUP)
