# make coverage  the lines of C in src/ that the unit, end-to-end and client tests reach. It needs
#                Debian's clang and llvm.

.PHONY: coverage

COVERED := $(BUILD)/coverage
# The counters live in a mapped file, so a daemon that is killed has counted too.
COVERAGE_FLAGS := -O1 -fprofile-instr-generate -fcoverage-mapping \
	-mllvm -runtime-counter-relocation -Wno-unused-command-line-argument
# OBJCOPY=true keeps the counters' symbols global in libroicast.a.
# These build programs of their own, or watch the allocations.
UNCOVERED := $(addprefix --ignore=test/,e2e/test_install.py e2e/test_allocation.py \
	client/test_manual.py) -k "not demo"

coverage:
	rm -rf $(COVERED)/counts
	@+LLVM_PROFILE_FILE=$(abspath $(COVERED))/counts/%m%c.profraw PYTEST_ADDOPTS='$(UNCOVERED)' \
		$(call variant,coverage,$(COVERAGE_FLAGS)) -j 1 CC=clang REPORTS=$(COVERED)/reports \
		ASAN_FLAGS='$(COVERAGE_FLAGS)' OBJCOPY=true unit e2e check-client
	llvm-profdata merge -o $(COVERED)/all.profdata $(COVERED)/counts/*.profraw
	llvm-cov report --instr-profile=$(COVERED)/all.profdata --show-branch-summary=false \
		--show-region-summary=false $(COVERED)/roicastd --object $(COVERED)/client-asan/roicastctl \
		--ignore-filename-regex='^/usr|/cuda/'
