// usage: classify models/digits/model.onnx [BACKEND]
#include <infer/session.h>

#include <algorithm>
#include <cstdio>

// Eight rows of eight pixels.
const std::vector<float> kSeven = {
    0, 0, 1, 1, 1, 1, 1, 0,  //
    0, 0, 0, 0, 0, 1, 1, 0,  //
    0, 0, 0, 0, 0, 1, 0, 0,  //
    0, 0, 1, 1, 1, 1, 1, 0,  //
    0, 0, 0, 1, 1, 0, 0, 0,  //
    0, 0, 0, 1, 1, 0, 0, 0,  //
    0, 0, 0, 1, 0, 0, 0, 0,  //
    0, 0, 1, 1, 0, 0, 0, 0,
};

int main(int argc, char** argv) try {
  const infer::Model model = infer::Model::load(argc > 1 ? argv[1] : "model.onnx");
  const infer::Session session(model, {.backend = argc > 2 ? argv[2] : "cpu"});
  const std::vector<infer::Value> outputs = session.run({infer::Tensor::of<float>({1, 1, 8, 8}, kSeven)});
  const std::span<const float> scores = outputs[0].tensor().values<float>();
  std::printf("%td\n", std::ranges::max_element(scores) - scores.begin());
} catch (const infer::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return static_cast<int>(error.kind());
}
