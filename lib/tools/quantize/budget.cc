#include "tools/quantize/budget.h"

#include <algorithm>
#include <bit>

namespace infer::quantizer {

std::vector<Harm> rank_by_harm(const Plan& plan, const Kept& kept, ErrorOf error_of, const Context& context) {
  Kept others;
  for (const Site& site : plan.sites) others.insert(site.name);
  const std::vector<const Site*> sites = plan.chosen(kept);
  std::vector<Harm> ranking;
  for (const Site* site : sites) {
    context.step("trying each layer", ranking.size(), sites.size());
    others.erase(site->name);
    ranking.push_back({site->name, site->op_type, error_of(others)});
    others.insert(site->name);
  }
  std::ranges::stable_sort(ranking, std::greater(), &Harm::error);
  return ranking;
}

Kept keep_within(double budget, const std::vector<Harm>& ranking, const Kept& kept, ErrorOf error_of,
                 const Context& context) {
  const auto with_worst = [&](size_t count) {
    Kept more = kept;
    for (size_t index = 0; index < count; ++index) more.insert(ranking[index].name);
    return more;
  };
  size_t fewest = 0;
  size_t enough = ranking.size();
  for (size_t tries = 0; fewest < enough; ++tries) {
    context.step("meeting the budget", tries, std::bit_width(ranking.size()));
    const size_t count = (fewest + enough) / 2;
    if (error_of(with_worst(count)) <= budget) {
      enough = count;
    } else {
      fewest = count + 1;
    }
  }

  // Layers share tensors, so their harms do not simply add up: some of these may be in float for nothing.
  Kept result = with_worst(enough);
  for (size_t done = 1; done < enough; ++done) {
    context.step("sparing fewer layers", done, enough);
    const std::string& name = ranking[enough - 1 - done].name;
    result.erase(name);
    if (error_of(result) > budget) result.insert(name);
  }
  return result;
}

}  // namespace infer::quantizer
