# Run by pretend_gpu/build.py, which puts the HSA headers (include/) beside a copy of this.
# A GPU rounds after each instruction, so the compiler must not fuse a product with a sum.
CXXFLAGS = -std=c++20 -O1 -ffp-contract=off -Wall -Wextra -Werror -fPIC -pthread -I. -isystem include

all: libemulated-gpu.so libworkloads.so

libemulated-gpu.so: driver.o interpreter.o
	$(CXX) -shared -pthread $^ -Wl,--version-script=driver/exports.map,-z,nodelete,-z,defs -o $@

libworkloads.so: workloads.o
	$(CXX) -shared $^ -Wl,-z,defs -o $@

# A directory is compiled as one unit, which takes half the time.
%.o: %/*.cpp %/*.h
	printf '#include "%s"\n' $*/*.cpp | $(CXX) $(CXXFLAGS) -x c++ -c - -o $@

# Calls within the interpreter can then be inlined.
interpreter.o: CXXFLAGS += -fvisibility=hidden
