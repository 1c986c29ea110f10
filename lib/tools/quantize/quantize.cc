#include "tools/quantize/quantize.h"

#include <algorithm>

#include "io/folder.h"
#include "io/text.h"
#include "tools/quantize/calibration.h"
#include "tools/quantize/writer.h"

namespace infer::quantizer {
namespace {

constexpr int kOpsetOfChannelScales = 13;
constexpr int kOpsetOfBlockScales = 21;
/// Each layer costs a compilation and this many runs.
constexpr size_t kRankingSamples = 3;

void check_paths(const Options& options, const std::string& model) {
  const bool writes_table = !options.table.empty() && !options.calibration.empty();
  for (const std::string& path : {options.output, writes_table ? options.table : options.output}) {
    if (path_exists(path) && path_exists(model) && real_path(path) == real_path(model)) {
      fail(ErrorKind::kUsage, "{} is the float model itself; write to another file", path);
    }
    // Known now, rather than after the calibration.
    if (const size_t slash = path.rfind('/'); slash != std::string::npos && !is_folder(path.substr(0, slash + 1))) {
      fail(ErrorKind::kFailure, "cannot write {}: its folder does not exist", path);
    }
  }
  if (options.table == options.output) fail(ErrorKind::kUsage, "--table and --output are the same file");
}

class Job {
 public:
  Job(const Options& options, const Context& context)
      : options_(options),
        context_(context),
        model_(context.path, options.mode == Mode::kInt4Weights ? kOpsetOfBlockScales : kOpsetOfChannelScales),
        file_nodes_(model_.nodes),
        plan_(make_plan(model_, fold_float_model(model_, context), options.mode)),
        writer_(model_, plan_, options.reduce_range ? kReducedRange : kFullRange) {}

  Report run() {
    require_sites();
    for (const std::string& name : options_.keep_float) {
      if (keep(name)) continue;
      fail(ErrorKind::kUsage,
           "--keep-float: the model has no node or operator \"{}\"; `infer dump-graph --stage=imported` names them",
           name);
    }
    const bool has_data = !options_.calibration.empty() || !options_.inputs.sources.empty();
    if (has_data) open_samples();
    if (options_.mode == Mode::kStatic) options_.calibration.empty() ? load_table() : calibrate();
    if (options_.max_error) meet_budget(*options_.max_error);

    const EditableModel result = writer_.write(kept_, table_);
    const bool measurable = has_data || generate_sample();
    save(result);
    if (measurable) report_.measured = measure(result);
    return report_;
  }

 private:
  void require_sites() const {
    if (!plan_.sites.empty()) return;
    fail(ErrorKind::kUnavailable,
         "{}: there is nothing to quantise: expected a {}Gemm, MatMul or Gather with constant float32 weights outside "
         "of If, Loop and Scan; is the model float16, or quantised already?",
         context_.path, options_.mode == Mode::kInt4Weights ? "" : "Conv, ");
  }

  /// False if the file has no node of that name or operator.
  bool keep(const std::string& wanted) {
    const bool is_name = std::ranges::count(file_nodes_, wanted, &OnnxNode::name) != 0;
    bool found = false;
    for (const OnnxNode& node : file_nodes_) {
      if ((is_name ? node.name : node.op_type) != wanted) continue;
      found = true;
      for (const Site* site : plan_.chosen({})) {
        // An operator means the layers of that type, and not those that one was folded into.
        if (is_name ? site->members.contains(node.name) : site->name == node.name) kept_.insert(site->name);
      }
    }
    return found;
  }

  void open_samples() {
    samples_.emplace(context_.runnable(model_.original()), options_.calibration, options_.inputs, context_);
  }

  const Judge& judge() {
    if (!judge_) judge_.emplace(*samples_, context_);
    return *judge_;
  }

  /// False if the model does not run on it. The result does not depend on it, so that is no error.
  bool generate_sample() {
    try {
      open_samples();
      judge();
      return true;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kUsage) throw;
      context_.notice(fmt::format("speed and error were not measured: {}", error.what()));
      return false;
    }
  }

  void load_table() {
    table_ = read_table(options_.table, model_, plan_);
    for (const std::string& name : table_.keep_float) {
      require(keep(name), "{}: keep_float: the model has no node or operator \"{}\"", options_.table, name);
    }
    for (const std::string& name : plan_.ranges(kept_)) {
      require(table_.tensors.contains(name), "{}: there is no scale for the tensor \"{}\"; add one, or calibrate again",
              options_.table, name);
    }
  }

  void calibrate() {
    const Calibration calibration(model_, plan_, kept_, *samples_, context_);
    report_.calibration_samples = samples_->size();
    report_.method = options_.method;
    if (options_.method) {
      table_ = calibration.table(*options_.method, options_.percentile);
      return;
    }
    double least_error = 0;
    for (size_t index = 0; index < kMethodNames.size(); ++index) {
      const Judge& trials = judge();
      context_.step("trying each method", index, kMethodNames.size());
      ScaleTable table = calibration.table(static_cast<Method>(index), options_.percentile);
      const double error = worst_of(trials.compare(writer_.write(kept_, table)));
      if (index > 0 && error >= least_error) continue;
      least_error = error;
      table_ = std::move(table);
      report_.method = static_cast<Method>(index);
    }
  }

  double error_of(const Kept& kept, size_t most_samples = SIZE_MAX) {
    return worst_of(judge().compare(writer_.write(kept, table_), most_samples));
  }

  const std::vector<Harm>& ranking() {
    const auto estimate = [&](const Kept& kept) { return error_of(kept, kRankingSamples); };
    if (ranking_.empty()) ranking_ = rank_by_harm(plan_, kept_, estimate, context_);
    return ranking_;
  }

  void meet_budget(double budget) {
    if (error_of(kept_) <= budget) return;
    kept_ = keep_within(
        budget, ranking(), kept_, [&](const Kept& kept) { return error_of(kept); }, context_);
    if (plan_.chosen(kept_).empty()) context_.notice("no layer can be quantised within --max-error");
  }

  void save(const EditableModel& result) {
    for (const Site* site : plan_.chosen({})) {
      if (kept_.contains(site->name)) report_.kept_float.push_back(site->name);
    }
    report_.quantized_layers = plan_.chosen(kept_).size();
    report_.float_bytes = model_.original_size();
    report_.quantized_bytes = result.save(options_.output);
    table_.keep_float = report_.kept_float;
    if (!options_.table.empty() && !options_.calibration.empty()) write_table(options_.table, table_, plan_);
  }

  Measurements measure(const EditableModel& result) {
    Measurements measured = {judge().size(), samples_->made_up(), judge().compare(result)};
    std::tie(measured.float_ms, measured.quantized_ms) = judge().time(result);
    if (options_.worst_layers == 0) return measured;
    for (const Harm& harm : ranking()) {
      const bool has_room = std::ssize(measured.worst_layers) < options_.worst_layers;
      if (has_room && !kept_.contains(harm.name)) measured.worst_layers.push_back(harm);
    }
    return measured;
  }

  const Options& options_;
  const Context& context_;
  EditableModel model_;
  std::vector<OnnxNode> file_nodes_;  ///< Before any was folded away.
  Plan plan_;
  Writer writer_;
  Kept kept_;
  ScaleTable table_;
  std::optional<Samples> samples_;
  std::optional<Judge> judge_;
  std::vector<Harm> ranking_;
  Report report_;
};

}  // namespace

Report quantize(const Options& options, const Context& context) {
  check_paths(options, context.path);
  return Job(options, context).run();
}

}  // namespace infer::quantizer
