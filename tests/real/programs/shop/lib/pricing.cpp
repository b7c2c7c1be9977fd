#include "pricing.h"

#include <stdexcept>

namespace {
struct Bulk : Rule {
  long apply(long cents, int quantity) const override { return quantity > 5 ? cents - cents / quantity : cents; }
};
struct Rounded : Rule {
  int step;
  explicit Rounded(int step) : step(step) {}
  long apply(long cents, int) const override { return cents - cents % step; }
};
}

std::vector<std::unique_ptr<Rule>> rules(int season) {
  std::vector<std::unique_ptr<Rule>> all;
  all.push_back(std::make_unique<Bulk>());
  if (season % 2) all.push_back(std::make_unique<Rounded>(season % 7 + 2));
  return all;
}

long total(const Basket &basket, const std::vector<std::unique_ptr<Rule>> &rules) {
  long sum = 0;
  for (const auto &[name, quantity] : basket) {
    if (quantity > 20) throw std::range_error(name);
    long cents = 99L * name.size() * quantity;
    for (const auto &rule : rules) cents = rule->apply(cents, quantity);
    sum += cents;
  }
  return sum;
}
