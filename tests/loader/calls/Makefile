# libcalls.so makes every watched call, each with a kernel or variable of its own. libbase.so stays
# fat, and has a kernel and a variable for the graph nodes that those calls change.
HIPCC = hipcc -nogpuinc -fPIC -O1 -I../hip

all: libcalls.so

libcalls.so: calls.c symbols.hip libbase.so
	gcc -fPIC -Wall -Werror -Wno-deprecated-declarations -c calls.c
	$(HIPCC) --offload-arch=gfx1030 --offload-arch=gfx1100 -c symbols.hip
	gcc -shared calls.o symbols.o -L. -lbase -lamdhip64 -Wl,-rpath,/build -o $@

libbase.so: base.hip
	$(HIPCC) --offload-arch=gfx1030 --offload-arch=gfx1100 --offload-arch=gfx1101 -shared $< -o $@
