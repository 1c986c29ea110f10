#include "tools/stream.h"

#include <algorithm>

#include "core/fail.h"
#include "io/text.h"

namespace infer {

RequestStream::RequestStream(const Model& model, const SessionOptions& session, InputOptions inputs,
                             const std::vector<std::string>& carries)
    : model_(model), runner_(model, session), inputs_(std::move(inputs)), reader_(input_reader(model, inputs_)) {
  standing_ = read_all(reader_, inputs_.sources);
  std::vector<std::string> outputs = session.outputs;
  if (outputs.empty()) {
    for (const Port& port : model.outputs()) outputs.push_back(port.name);
  }
  for (const std::string& carry : carries) {
    inputs_.ranges.emplace(carries_.emplace_back(parse_carry(carry, outputs)).input, ValueRange{0, 0});
  }
  std::vector<std::string> open;
  for (const Port& port : model.inputs()) {
    const bool carried = std::ranges::count(carries_, port.name, &Carry::input) != 0;
    if (!carried && std::ranges::count(standing_, port.name, &PortValue::name) == 0) open.push_back(port.name);
  }
  if (open.size() == 1) reader_.preferred = open[0];

  // A model that cannot be compiled is one error, not one for each request.
  Request first;
  for (const Port& port : model.optional_inputs()) {
    if (std::ranges::count(standing_, port.name, &PortValue::name) != 0) first.overrides.push_back(port.name);
  }
  runner_.session_for(first);
}

RequestStream::Carry RequestStream::parse_carry(const std::string& text,
                                                const std::vector<std::string>& outputs) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (text.starts_with(outputs[i] + "=")) return {i, reader_.port(text.substr(outputs[i].size() + 1)).name};
  }
  fail(ErrorKind::kUsage, "--carry {}: expected OUT=IN, where OUT is one of {}", text, join(outputs));
}

Request RequestStream::from_file(const std::string& path) const { return complete(reader_.read(path)); }

Request RequestStream::from_line(std::string_view line, const std::string& source) const {
  return complete(reader_.read_request(Json::parse(line), source));
}

Request RequestStream::complete(std::vector<PortValue> given) const {
  // Of two values with one name the first counts.
  given.insert(given.end(), standing_.begin(), standing_.end());
  return make_request(model_, given, inputs_);
}

std::vector<Value> RequestStream::run(const Request& request) {
  std::vector<Value> outputs = runner_.run(request);
  for (const Carry& carry : carries_) {
    std::erase_if(standing_, [&](const PortValue& value) { return value.name == carry.input; });
    standing_.push_back({carry.input, outputs[carry.output], "carried"});
  }
  return outputs;
}

}  // namespace infer
