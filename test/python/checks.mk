# make check-python  the Python package against the daemon, and both against the golden files
# make lint-package  the package's types

.PHONY: check-python lint-package

check-python: $(BUILD)/roicastd client $(BUILD)/test/fake_camera.so
	$(call run_pytest,python,test/python --daemon=$(BUILD)/roicastd $(UNLESS_SLOW))

lint: lint-package
lint-package:
	$(PYTHON) -m mypy --strict --no-error-summary --cache-dir=$(BUILD)/mypy-package \
		src/client/python/roicast $(wildcard src/client/python/examples/*.py)
