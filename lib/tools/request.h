#pragma once

#include <map>
#include <string>
#include <vector>

#include "infer/model.h"
#include "io/value_file.h"

namespace infer {

/// The numbers that an input is drawn from. An integer input may take `high` too.
struct ValueRange {
  double low = 0;
  double high = 1;
};

struct InputOptions {
  std::vector<std::string> sources;  ///< Each as ValueReader::read takes it.
  PictureOptions picture;
  std::map<std::string, Shape> shapes;   ///< By input. The empty name stands for a model's only input.
  std::map<std::string, int64_t> sizes;  ///< By symbol.
  std::map<std::string, ValueRange> ranges;
  uint64_t seed = 0;
};

/// A size that nobody gave.
struct Guess {
  std::string input;
  int axis = 0;
  int64_t size = 0;
  std::string flag;  ///< What would set it to that: "--dim batch=1".
};

inline constexpr std::string_view kGenerated = "generated";

/// All the inputs of one run, in the order that a session takes them.
struct Request {
  std::vector<PortValue> inputs;
  std::vector<std::string> overrides;  ///< For SessionOptions.
  std::vector<Guess> guessed;

  std::vector<Value> values() const;
  /// The names of the inputs that were made up.
  std::vector<std::string> generated() const;
  /// The flags that set the guessed sizes, each once.
  std::string guessed_flags() const;
};

/// Refuses options that name what the model does not have.
ValueReader input_reader(const Model& model, const InputOptions& options);
std::vector<PortValue> read_all(const ValueReader& reader, const std::vector<std::string>& sources);

/// Converts the given values to the model's types, checks their shapes, and generates the rest.
Request make_request(const Model& model, const std::vector<PortValue>& given, const InputOptions& options);
/// The same for the values that `options.sources` name.
Request make_request(const Model& model, const InputOptions& options);

/// "float32 [batch, 3, 224, 224]"
std::string describe(const Port& port);
std::string describe(const Value& value);

}  // namespace infer
