#pragma once
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Rule {
  virtual ~Rule() = default;
  virtual long apply(long cents, int quantity) const = 0;
};
using Basket = std::map<std::string, int>;

std::vector<std::unique_ptr<Rule>> rules(int season);
long total(const Basket &basket, const std::vector<std::unique_ptr<Rule>> &rules);
