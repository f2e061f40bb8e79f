# make check-page  the page, in headless Chromium against the daemon
# make lint-page   its script's format, lint and types

.PHONY: check-page lint-page format-page

# scripts/test installs Biome and TypeScript there, where it has micromamba. That tsc finds its
# files through CONDA_PREFIX.
PAGE_TOOLS = CONDA_PREFIX="$(TOOLS)/page" PATH="$(TOOLS)/page/bin:$$PATH"
# $(call with_page_tools,COMMAND) fails without them only in CI.
with_page_tools = export $(PAGE_TOOLS); \
	if command -v biome > /dev/null && command -v tsc > /dev/null; then $(1); \
	else echo "$@ is skipped: it needs biome and tsc"; [ "$$CI" != true ]; fi

# Each worker has a browser, which keeps a core busy.
check-page: $(BUILD)/roicastd $(BUILD)/test/fake_camera.so
	$(call run_pytest,page,test/browser -n 2 --daemon=$(BUILD)/roicastd)

lint: lint-page
lint-page:
	@$(call with_page_tools,biome ci --error-on-warnings --colors=off . && \
		tsc --project test/browser --checkJs --strict --noEmit)

format: format-page
format-page:
	@$(call with_page_tools,biome check --write --linter-enabled=false .)
