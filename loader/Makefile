# libamdgpu-packs: hands a cut file's packs to the HIP runtime. docs/packs.md explains it.
BUILD ?= build
LIBDIR ?= /usr/local/lib
CFLAGS ?= -O2 -g
LDLIBS ?= -lzstd

SONAME = libamdgpu-packs.so.1
SOURCES = $(sort $(wildcard *.c))
WARNINGS = -Wall -Wextra -Wshadow -Wconversion -Wmissing-prototypes -Wformat=2 -Werror

$(BUILD)/$(SONAME): $(SOURCES) $(wildcard *.h) exports.map
	mkdir -p $(BUILD)
	$(CC) -std=gnu11 -D_GNU_SOURCE -fPIC -fvisibility=hidden $(WARNINGS) $(CPPFLAGS) $(CFLAGS) \
		-shared -Wl,-soname,$(SONAME),--version-script=exports.map,-z,nodelete,-z,now \
		-Wl,-Bsymbolic-functions $(LDFLAGS) \
		-o $@ $(SOURCES) $(LDLIBS)

install: $(BUILD)/$(SONAME)
	install -D -m 644 $< $(DESTDIR)$(LIBDIR)/$(SONAME)

clean:
	rm -rf $(BUILD)

.PHONY: install clean
