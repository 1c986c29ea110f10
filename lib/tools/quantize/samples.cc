#include "tools/quantize/samples.h"

#include <algorithm>
#include <array>

#include "io/folder.h"
#include "io/text.h"
#include "tools/run_report.h"

namespace infer::quantizer {
namespace {

constexpr auto kExtensions = std::to_array<std::string_view>({".jpeg", ".jpg", ".json", ".npy", ".npz", ".pb", ".png"});

bool is_data_set_name(const std::string& name) { return name.starts_with("test_data_set_"); }

struct Search {
  bool one_input;
  std::vector<std::string> samples;
  std::vector<std::string> skipped;
  std::set<std::string> folders_seen;

  void enter(const std::string& folder) {
    if (!folders_seen.insert(real_path(folder)).second) return;
    std::vector<std::string> names = list_folder(folder);
    // For a model with one input, input_0.pb and input_1.pb are two samples.
    const auto holds = [&](std::string_view name) { return std::ranges::count(names, name) != 0; };
    if (holds("input_0.pb") && (!one_input || holds("output_0.pb"))) return samples.push_back(folder);
    // Beside a case's data sets lie its model and its tolerances.
    if (std::ranges::any_of(names, is_data_set_name)) {
      std::erase_if(names, [](const std::string& name) { return name == "model.onnx" || name == "data.json"; });
    }
    for (const std::string& name : names) {
      const std::string path = path_in(folder, name);
      if (is_folder(path)) {
        enter(path);
      } else {
        (std::ranges::count(kExtensions, extension_of(name)) != 0 ? samples : skipped).push_back(path);
      }
    }
  }
};

std::vector<std::string> find_samples(const Model& model, const std::string& path, const Context& context) {
  require(path_exists(path), "{}: there is no such folder or file of samples", path);
  if (!is_folder(path)) return {path};
  Search search = {.one_input = model.inputs().size() == 1};
  search.enter(path);
  require(!search.samples.empty(),
          "{}: expected samples (PNG, JPEG, .npy, .npz, .pb, .json or test_data_set folders), found {}", path,
          search.skipped.empty() ? "nothing" : abridged(search.skipped, 3));
  if (!search.skipped.empty()) context.notice(fmt::format("not taken for samples: {}", abridged(search.skipped, 3)));
  return search.samples;
}

}  // namespace

Samples::Samples(const Model& model, const std::string& path, const InputOptions& inputs, const Context& context)
    : stream_(model, context.session, inputs, {}) {
  if (path.empty()) {
    only_ = make_request(model, inputs);
  } else {
    paths_ = find_samples(model, path, context);
  }
  context.notice(generation_notice(request(0)));
}

Request Samples::request(size_t index) const {
  Request request = only_ ? *only_ : stream_.from_file(paths_[index]);
  if (!request.overrides.empty()) {
    fail(ErrorKind::kUsage, "{} overrides the initializer \"{}\", which is quantised as a constant; leave it out",
         source(index), request.overrides[0]);
  }
  return request;
}

}  // namespace infer::quantizer
