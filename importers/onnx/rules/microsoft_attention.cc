// com.microsoft's attention operators, each spelled out around the one Attention layer.

#include <algorithm>
#include <array>

#include "importers/onnx/rules.h"
#include "importers/onnx/rules/formula.h"
#include "layers/attention.h"
#include "layers/attention_inputs.h"
#include "layers/gemm.h"
#include "layers/normalization.h"
#include "layers/rotary_embedding.h"

namespace infer::onnx_import {
namespace {

void refuse_if(bool used, std::string_view feature) {
  if (used) fail(ErrorKind::kUnavailable, "{} is not supported", feature);
}

int64_t head_count(const NodeImport& node, std::string_view name) {
  const int64_t heads = node.integer(name);
  require(heads > 0 && heads <= 1 << 20, "{} must be a positive number of heads, but is {}", name, heads);
  return heads;
}

std::optional<float> optional_scale(const NodeImport& node) {
  return node.real("scale", 0) != 0 ? std::optional(node.real("scale")) : std::nullopt;
}

/// What Attention and MultiHeadAttention share. The last four may be omitted.
struct Operands {
  std::vector<ValueId> qkv;
  ValueId padding;
  ValueId bias;
  ValueId past_key;
  ValueId past_value;
};

std::vector<ValueId> attend(NodeImport& node, const Operands& operands, size_t output_count) {
  const std::vector<ValueId>& qkv = operands.qkv;
  ValueId mask = kNoValue;
  if (operands.padding != kNoValue) {
    mask = node.add(PaddingMask{node.real("mask_filter_value", -10000)}, {operands.padding, qkv[1], operands.past_key});
  }
  const int64_t heads = head_count(node, "num_heads");
  const Attention layer = {.query_heads = heads,
                           .key_heads = heads,
                           .scale = optional_scale(node),
                           .after = node.flag("unidirectional") ? 0 : Attention::kUnbounded,
                           .scores = Attention::Stage::kMasked};
  return node.add(
      layer, {qkv[0], qkv[1], qkv[2], Formula(node).sum(mask, operands.bias), operands.past_key, operands.past_value},
      output_count);
}

void import_attention(NodeImport& node) {
  enum Input : uint8_t { kX, kWeights, kBias, kPadding, kPast, kAttentionBias };
  refuse_if(node.flag("do_rotary"), "do_rotary");
  refuse_if(node.flag("past_present_share_buffer"), "past_present_share_buffer");
  const ValueId projected = node.add(Gemm{}, {node.input(kX), node.input(kWeights), node.optional_input(kBias)});
  const ValueId sizes = node.has("qkv_hidden_sizes") ? node.constant_list(node.integers("qkv_hidden_sizes")) : kNoValue;
  Operands operands = {node.add(Split{-1}, {projected, sizes}, 3), node.optional_input(kPadding),
                       node.optional_input(kAttentionBias), kNoValue, kNoValue};
  if (node.has_input(kPast)) {
    const std::vector<ValueId> halves = node.add(Split{0}, {node.input(kPast)}, 2);
    operands.past_key = node.add(Squeeze{}, {halves[0], node.constant_list({0})});
    operands.past_value = node.add(Squeeze{}, {halves[1], node.constant_list({0})});
  }
  const std::vector<ValueId> results = attend(node, operands, node.has_output(1) ? 3 : 1);
  node.set_output(0, results[0]);
  if (!node.has_output(1)) return;
  const auto half = [&](size_t index) { return node.add(Unsqueeze{}, {results[index], node.constant_list({0})}); };
  node.set_output(1, node.add(Concat{0}, {half(Attention::kPresentKey), half(Attention::kPresentValue)}));
}

/// The parts of [B, S, H, count, D], each as [B, S, H * D].
std::vector<ValueId> unpack(NodeImport& node, ValueId packed, size_t count) {
  std::vector<ValueId> parts = node.add(Split{3}, {packed}, count);
  for (ValueId& part : parts) part = Formula(node).reshape(part, {0, 0, -1});
  return parts;
}

void import_multi_head_attention(NodeImport& node) {
  enum Input : uint8_t { kQ, kK, kV, kBias, kPadding, kAttentionBias, kPastKey, kPastValue, kPastLength, kIndirection };
  refuse_if(node.has_input(kPastLength) || node.has_input(kIndirection),
            "a past that shares its buffer with the present");
  const Formula formula(node);
  std::vector<ValueId> qkv = {node.input(kQ), node.optional_input(kK), node.optional_input(kV)};
  if (!node.has_input(kK)) {
    qkv = unpack(node, qkv[kQ], 3);
  } else if (!node.has_input(kV)) {
    const std::vector<ValueId> parts = unpack(node, qkv[kK], 2);
    qkv = {qkv[kQ], parts[0], parts[1]};
  }
  if (node.has_input(kBias)) {
    // Keys and values that come by heads are an encoder's, cached with their bias.
    const size_t biased = formula.rank(qkv[kK]) == 4 ? 1 : 3;
    ValueId start = node.constant_list({0});
    for (size_t part = 0; part < biased; ++part) {
      const ValueId end = formula.sum(start, formula.sizes(qkv[part], 2));
      qkv[part] = formula.sum(qkv[part], node.add(Slice{}, {node.input(kBias), start, end}));
      start = end;
    }
  }
  const std::vector<ValueId> results = attend(node,
                                              {qkv, node.optional_input(kPadding), node.optional_input(kAttentionBias),
                                               node.optional_input(kPastKey), node.optional_input(kPastValue)},
                                              std::min<size_t>(node.output_count(), 4));
  for (size_t index = 0; index < results.size(); ++index) node.set_output(index, results[index]);
}

enum GroupedInput : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPlaces,
  kTotalLength,
  kCos,
  kSin,
  kPositions,
  kAttentionBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};

/// The queries, keys and values of a GroupQueryAttention as [B, H, S, D], before any rotation.
std::vector<ValueId> grouped_operands(NodeImport& node) {
  const Formula formula(node);
  const int64_t heads = head_count(node, "num_heads");
  const int64_t key_heads = head_count(node, "kv_num_heads");
  const auto by_heads = [&](GroupedInput input, int64_t count) {
    return formula.transpose(formula.reshape(node.input(input), {0, 0, count, -1}), {0, 2, 1, 3});
  };
  std::vector<ValueId> qkv;
  if (node.has_input(kKey)) {
    qkv = {by_heads(kQuery, heads), by_heads(kKey, key_heads), by_heads(kValue, key_heads)};
  } else {
    qkv = node.add(Split{1},
                   {by_heads(kQuery, heads + 2 * key_heads), node.constant_list({heads, key_heads, key_heads})}, 3);
  }
  if (node.has_input(kQueryNorm)) {
    const float epsilon = node.real("qk_norm_epsilon", 1e-6F);
    qkv[kQuery] = node.add(RMSNormalization{.epsilon = node.real("q_norm_epsilon", epsilon)},
                           {qkv[kQuery], node.input(kQueryNorm)});
    qkv[kKey] =
        node.add(RMSNormalization{.epsilon = node.real("k_norm_epsilon", epsilon)}, {qkv[kKey], node.input(kKeyNorm)});
  }
  return qkv;
}

void import_group_query_attention(NodeImport& node) {
  refuse_if(node.has_input(kKeyScale) || node.has_input(kValueScale), "a quantised cache");
  refuse_if(node.has_input(kQueryLengths), "query_seqlens");
  refuse_if(node.flag("sliding_window_cache"), "sliding_window_cache");
  refuse_if(node.has_output(3), "output_qk");
  const Formula formula(node);
  std::vector<ValueId> qkv = grouped_operands(node);
  const ValueId last_places = formula.reshape(node.converted(node.input(kLastPlaces), DType::kInt64), {-1});
  const ValueId lengths = formula.sum(last_places, node.constant_list({1}));
  // Only a first prompt can be longer than its sequence: it is padded on the right, and starts at 0.
  const ValueId starts =
      formula.binary(BinaryOp::kMax, formula.binary(BinaryOp::kSub, lengths, formula.sizes(node.input(kQuery), 1)),
                     node.constant_list({0}));
  if (node.flag("do_rotary")) {
    const ValueId positions = node.has_input(kPositions) ? node.input(kPositions) : starts;
    for (const GroupedInput turned : {kQuery, kKey}) {
      qkv[turned] = node.add(RotaryEmbedding{.interleaved = node.flag("rotary_interleaved")},
                             {qkv[turned], node.input(kCos), node.input(kSin), positions});
    }
  }
  const ValueId total = node.input(kTotalLength);
  const ValueId keys = node.add(AppendToCache{}, {qkv[kKey], node.optional_input(kPastKey), starts, total});
  const ValueId values = node.add(AppendToCache{}, {qkv[kValue], node.optional_input(kPastValue), starts, total});

  ValueId sinks = node.optional_input(kSinks);
  if (sinks == kNoValue && node.integer("smooth_softmax", 0) == 1) {
    sinks = node.constant(zeros(node.dtype_of(qkv[kQuery]), {head_count(node, "num_heads")}));
  }
  const int64_t window = node.integer("local_window_size", -1);  // It counts the query's own place.
  const Attention layer = {.scale = optional_scale(node),
                           .softcap = node.real("softcap", 0),
                           .before = window > 0 ? window - 1 : Attention::kUnbounded,
                           .after = node.flag("causal", true) ? 0 : Attention::kUnbounded};
  const ValueId y = node.add(layer, {qkv[kQuery], keys, values, node.optional_input(kAttentionBias), kNoValue, kNoValue,
                                     lengths, starts, sinks});
  node.set_output(0, formula.reshape(formula.transpose(y, {0, 2, 1, 3}), {0, 0, -1}));
  node.set_output(1, keys);
  node.set_output(2, values);
}

void import_rotary_embedding(NodeImport& node) {
  refuse_if(node.flag("is_packed_batching"), "is_packed_batching");
  node.emit(RotaryEmbedding{.heads = node.integer("num_heads", 0),
                            .rotated = node.integer("rotary_embedding_dim", 0),
                            .interleaved = node.flag("interleaved")},
            {node.input(0), node.input(2), node.input(3), node.input(1)});
}

constexpr auto kRules = std::to_array<ImportRule>({
    {"Attention", "floats", import_attention, kMicrosoftDomain},
    {"GroupQueryAttention", "floats", import_group_query_attention, kMicrosoftDomain},
    {"MultiHeadAttention", "floats", import_multi_head_attention, kMicrosoftDomain},
    {"RotaryEmbedding", "floats", import_rotary_embedding, kMicrosoftDomain},
});

}  // namespace

ImportRules microsoft_attention_rules() { return kRules; }

}  // namespace infer::onnx_import
