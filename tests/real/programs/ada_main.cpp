// usage: ada SEED. Parses, resolves and edits made-up URLs.
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "ada.h"

int main(int argc, char **argv) {
  std::minstd_rand random(argc > 1 ? std::atoi(argv[1]) : 1);
  auto one_of = [&](std::vector<const char *> choices) { return std::string(choices[random() % choices.size()]); };
  std::vector<std::string> urls;
  for (int i = 0; i < 500; i++)
    urls.push_back(one_of({"https://", "https://", "http://", "HTTP://", "wss://me:pw@", "git+ssh://"}) +
                   one_of({"example.org", "www.Example.com", "a.b.example.net", "192.0.2.7", "[2001:db8::1]", "bücher.example"}) +
                   one_of({"", "", "", ":8080", ":443"}) + one_of({"/", "/a/b/c.html", "/a/../b/./c", "/x y/%7Ez", "/docs/"}) +
                   std::to_string(random()) + one_of({"", "?q=1&r=two", "?s=a b"}) + one_of({"", "", "#top"}));
  size_t length = 0;
  for (int round = 0; round < 60; round++)
    for (const auto &text : urls) {
      auto url = ada::parse<ada::url_aggregator>(text);
      if (!url) return 1;
      if (round % 3 == 0) length += ada::parse<ada::url_aggregator>("../other?x", &*url)->get_href().size();
      if (round % 5 == 0) url->set_pathname("/new/path"), url->set_port("81");
      length += url->get_href().size();
    }
  return length == 0;
}
