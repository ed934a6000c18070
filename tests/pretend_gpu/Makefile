# Run by build.py, which puts processors.inc and the HSA headers (include/) beside a copy of this.
CFLAGS = -O1 -Wall -Wextra -Werror
CXXFLAGS = $(CFLAGS) -std=c++17 -fPIC -pthread -I. -isystem include

all: libhsa-runtime64.so.1 call offer

offer: offer.c libhsa-runtime64.so.1
	$(CC) $(CFLAGS) -isystem include $^ -o $@

# HIP calls in from its exit handlers, so the library is never unloaded.
libhsa-runtime64.so.1: $(patsubst %.cpp,%.o,$(wildcard hsa/*.cpp))
	$(CXX) -shared -pthread $^ -Wl,-soname,$@,--version-script=hsa/exports.map,-z,nodelete,-z,defs -o $@
