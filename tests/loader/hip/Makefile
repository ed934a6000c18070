# The fat files that the loader's tests cut. After trixie, also what its compiler cannot make.
HIPCC = hipcc -nogpuinc -fPIC -O1 -g
arch = $(addprefix --offload-arch=,$(1))
TWO = $(call arch,gfx1030 gfx1100)
LIB = fat/usr/lib/x86_64-linux-gnu
LLD = $(firstword $(wildcard /usr/lib/llvm-*/bin/ld.lld))

FILES = $(LIB)/libplain.so $(LIB)/liblld.so $(LIB)/libvariables.so $(LIB)/librdc.so \
	$(LIB)/libprivate.so fat/usr/bin/pie fat/usr/bin/fixed script layout.o
ifneq ($(SUITE),trixie)
FILES += $(LIB)/libgeneric.so $(LIB)/libcompressed.so
endif

all: $(FILES)
$(FILES): | $(LIB)
$(LIB):
	mkdir -p $@ fat/usr/bin

# The two differ in their targets, so that the choice must be made for each bundle.
first.o: first.hip
	$(HIPCC) $(TWO) $(call arch,gfx906:xnack- gfx90a) -c $< -o $@
second.o: second.hip
	$(HIPCC) $(TWO) $(call arch,gfx906:xnack- gfx90a:xnack+ gfx90a:xnack-) -c $< -o $@

$(LIB)/libplain.so: first.o second.o
	gcc -shared $^ -lamdhip64 -Wl,-z,now -o $@
# It exports no kernel, and is bound lazily.
$(LIB)/libprivate.so: first.o second.o
	echo '{ local: _Z*; };' >private.map
	gcc -shared $^ -lamdhip64 -Wl,--version-script=private.map,-z,lazy -o $@
$(LIB)/liblld.so: first.o second.o
	gcc -shared -B$(dir $(LLD)) -fuse-ld=lld $^ -lamdhip64 -Wl,-z,max-page-size=65536 -o $@
fat/usr/bin/pie: main.c first.o second.o
	gcc -pie $^ -lamdhip64 -o $@
fat/usr/bin/fixed: main.c first.o second.o
	gcc -no-pie $^ -lamdhip64 -o $@
$(LIB)/libvariables.so: variables.hip
	$(HIPCC) $(TWO) -shared $^ -o $@
$(LIB)/librdc.so: caller.hip callee.hip
	$(HIPCC) $(TWO) -fgpu-rdc -shared $^ -o $@
$(LIB)/libgeneric.so: first.hip second.hip
	$(HIPCC) $(call arch,gfx1030 gfx10-3-generic gfx11-generic) -shared $^ -o $@
$(LIB)/libcompressed.so: first.hip second.hip
	$(HIPCC) $(TWO) --offload-compress -shared $^ -o $@

script: script.c
	gcc $< -o $@
layout.o: layout.c
	gcc -Iloader -c $< -o $@
