# Each target installs the programs that it lacks into LAB_TOOLS.
export LAB_TOOLS ?= $(CURDIR)/.lab
export AWS_EC2_METADATA_DISABLED = true
export CHECKPOINT_DISABLE = 1
# Cached findings hold the paths of the checkout that made them, which another checkout's exclusions would not match.
export GOLANGCI_LINT_CACHE = $(CURDIR)/.lab/lint-cache

# One set of flags serves the tests, the provider, its releases, the linters and the docs, so the dependencies compile
# once. With -trimpath, a clone in another folder shares the result.
export GOFLAGS += -trimpath

# RACE=1 builds with the race detector. Generated code is most of what compiles and little of what runs, so it goes
# without the detector and without optimisation. The compiler cannot build EC2's schemas without optimisation.
ifdef RACE
QUICK = -N -l -dwarf=false
SDK = github.com/aws/aws-sdk-go-v2/service
export GOFLAGS += -race -gcflags=all=-dwarf=false '-gcflags=k8s.io/api/...=$(QUICK) -race=false' \
  '-gcflags=$(SDK)/...=$(QUICK) -race=false' '-gcflags=$(SDK)/ec2/schemas=-l -dwarf=false -race=false'
endif

VERSION ?= 0.1.0
PLATFORM = $(shell go env GOOS)_$(shell go env GOARCH)
PLUGINS ?= $(HOME)/.terraform.d/plugins
# Terraform Cloud runs on linux_amd64, and terraform init needs the provider on this machine too.
PLATFORMS ?= $(sort linux_amd64 $(PLATFORM))
GORELEASER ?= goreleaser
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
PACKAGES ?= ./...
TEST_TIMEOUT ?= 60m
# The packages whose tests need the lab's programs.
LAB_PACKAGES = %/internal/acctest %/internal/awstest %/internal/lab/awsfront %/internal/lab/cmd/lab
CHOSEN = $(shell go list -e -find $(PACKAGES))
SETUP = go run ./internal/lab/cmd/setup
LAB = .lab/bin/lab
DOCS = PATH="$(LAB_TOOLS)/tools/bin:$$PATH" "$(LAB_TOOLS)/docs/bin/tfplugindocs"

.PHONY: build install workspace-plugins registry-release check-version image demo demo-night lab bench \
  test-unit test test-long testacc sweep release-check lint docs setup compile $(LAB)

build:
	$(BUILD) -o terraform-provider-efa .

# Terraform and OpenTofu both look in PLUGINS, each under its own registry's name.
install: build
	for host in registry.terraform.io registry.opentofu.org; do \
	  dir="$(PLUGINS)/$$host/terraformproviderefa/efa/$(VERSION)/$(PLATFORM)"; \
	  mkdir -p "$$dir" && cp terraform-provider-efa "$$dir/terraform-provider-efa_v$(VERSION)" || exit; \
	done

# These two get the provider into Terraform Cloud. See docs/guides/terraform-cloud.md.
workspace-plugins: check-version
	@test -d "$$WORKING_DIR" || { echo 'Set WORKING_DIR to the directory in which Terraform runs.' >&2; exit 1; }
	@for platform in $(PLATFORMS); do \
	  dir="$$WORKING_DIR/terraform.d/plugins/registry.terraform.io/terraformproviderefa/efa/$(VERSION)/$$platform"; \
	  if [ -e "$$dir" ]; then \
	    echo "$$dir exists, and a lock file may hold its checksum. Choose a new VERSION." >&2; exit 1; \
	  fi; \
	  export GOOS=$${platform%_*} GOARCH=$${platform#*_}; \
	  program="$$dir/terraform-provider-efa_v$(VERSION)$$(go env GOEXE)"; \
	  echo "Building $$program"; \
	  $(BUILD) -o "$$program" . || exit; \
	done

# GoReleaser has no flag that picks platforms, so sed does. gpg runs outside it, where it can ask for a passphrase.
registry-release: check-version
	@gpg --list-secret-keys --with-colons "$$GPG_KEY" 2>/dev/null | grep -Eq '^sec:[^:]*:[^:]*:(1|17):' || \
	  { echo 'Set GPG_KEY to the fingerprint or email address of an RSA or DSA key in your keyring.' >&2; exit 1; }
	sed "s/targets: .*/targets: [$$(echo $(PLATFORMS) | tr ' ' ,)]/" .goreleaser.yml | \
	  SNAPSHOT_VERSION=$(VERSION) $(GORELEASER) release --config=- --snapshot --clean --skip=sign --parallelism=1
	gpg --local-user "$$GPG_KEY" --detach-sign dist/terraform-provider-efa_$(VERSION)_SHA256SUMS

# Terraform silently passes over a provider whose version has another form.
check-version:
	@echo '$(VERSION)' | grep -Eqx '[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?' || \
	  { echo 'Set VERSION to a semantic version with no v, such as 0.1.0.' >&2; exit 1; }

# Pushes the supervisor's image, and prints its reference.
image:
	@go run ./internal/lab/cmd/image '$(REPOSITORY)' '$(VERSION)'

demo demo-night: $(LAB)
	@$(LAB) $@

# CMD goes to the shell as typed: make expands nothing in it.
unexport CMD
lab: export LAB_COMMAND := $(value CMD)
lab: $(LAB)
	@$(LAB) run $${LAB_COMMAND:+sh -c "$$LAB_COMMAND"}

bench: $(LAB)
	@$(LAB) bench $(ROWS)

# The download overlaps the compile.
$(LAB):
	@echo 'lab: building the lab (minutes, the first time)' >&2
	@$(SETUP) tools & go build -buildvcs=false -ldflags='-s -w' -o $@ ./internal/lab/cmd/lab; built=$$?; wait $$! && exit $$built

# Vet runs in lint.
test-unit:
	go test -vet=off $(TESTARGS) $(filter-out $(LAB_PACKAGES),$(CHOSEN))

# Installing first keeps the downloads out of the tests' time limit.
test:
	$(SETUP) gotestsum $(if $(filter $(LAB_PACKAGES),$(CHOSEN)),tools kwok jobset kueue peers)
	"$(LAB_TOOLS)/gotestsum/bin/gotestsum" --format=$(if $(filter -v,$(TESTARGS)),standard-verbose,testname) -- \
	  -vet=off -count=1 -timeout $(TEST_TIMEOUT) -parallel 4 $(TESTARGS) $(PACKAGES)

# The race detector doubles a test's time, so it watches every test once, and one of the model test's ten stacks.
test-long:
	@export LAB_SEED=$${LAB_SEED:-$$(date +%s)}; status=0; \
	echo "test-long: LAB_SEED=$$LAB_SEED"; \
	LAB_LONG=1 $(MAKE) test RACE=1 TEST_TIMEOUT=4h TESTARGS='-skip "TestModel/stack-[1-9]"' || status=$$?; \
	LAB_LONG=1 $(MAKE) test PACKAGES=./internal/acctest TESTARGS='-run "TestModel\b/stack-[1-9]"' || status=$$?; \
	LAB_LONG= LAB_TERRAFORM=tofu $(MAKE) test || status=$$?; \
	echo "test-long: to repeat these choices, run make test-long LAB_SEED=$$LAB_SEED"; \
	exit $$status

# These two act on the AWS account of the environment. See docs/guides/real-aws-tests.md.
testacc:
	TF_ACC=1 go test -vet=off -count=1 -timeout 6h -v ./internal/awstest

sweep:
	go test -vet=off -count=1 -timeout 2h -v ./internal/awstest -sweep="$${AWS_REGION:?set AWS_REGION}"

# Installs the last commit in each way that the guides describe, and runs the quickstart with it.
release-check:
	$(SETUP) tools linters
	LAB_LONG=1 go test -vet=off -count=1 -timeout 60m -v ./internal/acctest -run TestRelease

lint:
	$(SETUP) tools linters
	go vet $(PACKAGES)
	"$(LAB_TOOLS)/linters/bin/golangci-lint" run $(PACKAGES)
	"$(LAB_TOOLS)/tools/bin/terraform" fmt -check -diff -recursive examples internal
	"$(LAB_TOOLS)/linters/bin/actionlint"
	"$(LAB_TOOLS)/linters/bin/goreleaser" check

docs:
	$(SETUP) tools docs
	$(DOCS) generate --provider-name efa
	$(DOCS) validate --provider-name efa

setup:
	$(SETUP)

compile:
	go list -export -deps -test ./... >/dev/null
