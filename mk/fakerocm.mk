# The fake ROCm of the tests. One library goes by the names of all three.
FAKE_ROCM := build/fake-rocm
FAKE_CXXFLAGS := -std=gnu++17 -O1 -fPIC -fvisibility=hidden -fno-strict-aliasing -ffp-contract=off \
	-Wall -Wno-psabi -Wno-unknown-pragmas -Wno-unused-function
FAKE_HEADERS := $(wildcard test/fakerocm/*.h)
FAKE_KERNELS := $(FAKE_ROCM)/obj/wave32.o $(FAKE_ROCM)/obj/wave64.o
FAKE_OBJECTS := $(FAKE_KERNELS) \
	$(patsubst test/fakerocm/%.cpp,$(FAKE_ROCM)/obj/%.o,$(filter-out %/kernels.cpp,$(wildcard test/fakerocm/*.cpp)))

.PHONY: fake-rocm
fake-rocm:
	@$(MAKE) --no-print-directory --silent -j$(shell nproc) $(FAKE_ROCM)/lib/libamdhip64.so.7

# The new library is renamed into place, because a running test may have the old one mapped.
$(FAKE_ROCM)/lib/libamdhip64.so.7: $(FAKE_OBJECTS)
	mkdir -p $(@D)
	c++ -shared -pthread -Wl,--no-undefined -o $@.new $^
	mv $@.new $@
	ln -sf $(@F) $(@D)/libhsa-runtime64.so.1
	ln -sf $(@F) $(@D)/libamd_smi.so.27

$(FAKE_KERNELS) $(FAKE_ROCM)/obj/launch.o: $(wildcard internal/kernel/src/*)

$(FAKE_KERNELS): $(FAKE_ROCM)/obj/wave%.o: test/fakerocm/kernels.cpp $(FAKE_HEADERS)
	mkdir -p $(@D)
	c++ $(FAKE_CXXFLAGS) -DWAVE=$* -c -o $@ $<

$(FAKE_ROCM)/obj/%.o: test/fakerocm/%.cpp $(FAKE_HEADERS)
	mkdir -p $(@D)
	c++ $(FAKE_CXXFLAGS) -O0 -c -o $@ $<
