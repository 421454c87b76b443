PYTHON_BIN ?= .venv/bin/python

native:
	PYO3_PYTHON=$(abspath $(PYTHON_BIN)) PYO3_BUILD_EXTENSION_MODULE=1 cargo build --release -p linbandit-bindings
	install target/release/lib_native.so python/linbandit_fast/_native.abi3.so
