PYTHON ?= python3
BIN := .venv/bin
PROFILE ?= cpu

CONDA := $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
# SeaweedFS 4.09 cuts listings short at 1,000 files.
TOOLS := postgresql=18.6 redis-server=8.8.0 seaweedfs=4.18 grpcurl=1.9.3 buf=1.66.0 \
	kubernetes-helm=4.2.0 kubernetes-server=1.34.3 etcd=3.4.16 docker-compose=5.5.1
AXE := axe-core@4.14.1

.PHONY: install tools demo cluster up protos test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[all,dev]'
	touch $@

# The programs that a local cluster and its tests run, and the checker of the page's accessibility.
tools:
ifeq ($(CONDA),)
	@echo "There is no micromamba, mamba or conda to install these with: $(TOOLS)."
	@echo "Those on PATH are used, and tests that need the others are skipped."
else ifneq ($(TOOLS),$(shell cat .tools/installed 2>/dev/null))
	rm -rf .tools
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.tools" \
		--override-channels --channel conda-forge $(TOOLS)
	echo "$(TOOLS)" > .tools/installed
endif
ifeq ($(shell command -v npm),)
	@echo "There is no npm to install $(AXE) with, so the page's accessibility tests are skipped."
else
	@test -e .tools/npm/$(AXE) || { npm install --prefix .tools/npm --ignore-scripts --no-audit \
		--no-fund $(AXE) && touch .tools/npm/$(AXE); }
endif

demo: install
	@$(BIN)/python -m demo

cluster: install tools
	@$(BIN)/python -m demo.cluster

up: .env
	docker compose --profile $(PROFILE) up --build --detach --wait

.env:
	umask 077 && deploy/secrets.sh > $@.new && mv $@.new $@

protos: install
	$(BIN)/python -m tests.rpc.stubs

test: install tools
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
