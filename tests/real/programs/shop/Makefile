CXXFLAGS = -O2 -std=c++17 -Ilib $(PGO)

build/shop: build/src/main.o build/lib/pricing.o
	$(CXX) $(CXXFLAGS) $^ -o $@

build/%.o: %.cpp
	mkdir -p $(@D)
	$(CXX) $(CXXFLAGS) -c $< -o $@
