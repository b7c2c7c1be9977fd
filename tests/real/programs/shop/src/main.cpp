// usage: shop SEED. Prices random baskets.
#include <iostream>
#include <random>

#include "pricing.h"

static Basket fill(std::mt19937 &random) {
  Basket basket;
  for (int i = random() % 20; i >= 0; i--) basket["item" + std::to_string(random() % 30)] += random() % 9 + 1;
  return basket;
}

int main(int argc, char **argv) {
  int seed = argc > 1 ? std::stoi(argv[1]) : 1;
  std::mt19937 random(seed);
  long sum = 0, refused = 0;
  for (int i = 0; i < 2000; i++) {
    try {
      sum += total(fill(random), rules(seed));
    } catch (const std::range_error &) {
      refused++;
    }
  }
  std::cout << sum << " cents, " << refused << " refused\n";
}
