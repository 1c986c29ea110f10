#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/interrupts.h"

// The few things that the tools do with paths and folders.
namespace infer {

bool path_exists(const std::string& path);
bool is_folder(const std::string& path);
std::string path_in(const std::string& folder, std::string_view name);
std::string parent_folder(const std::string& path);
/// The last part of the path once it is made absolute, so that "." has a name too.
std::string base_name(const std::string& path);
/// In lower case, with its dot.
std::string extension_of(const std::string& path);
/// With symbolic links resolved.
std::string real_path(const std::string& path);

/// The names in a folder, without hidden ones. Numbers sort by value: frame_2 comes before frame_10.
std::vector<std::string> list_folder(const std::string& folder);

/// A new folder that appears whole or not at all: it is filled under another name, and removed unless committed.
/// From the first write on, Ctrl-C and its like take effect only after the current file, with the folder removed.
class StagedFolder {
 public:
  /// Refuses a path that holds anything already.
  explicit StagedFolder(const std::string& path);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  ~StagedFolder();

  /// Makes the folders on the way to `name`.
  void write(const std::string& name, std::string_view contents);
  void commit();

 private:
  std::string target_;
  std::string staging_;
  std::optional<DeferredInterrupts> interrupts_;  ///< Ends after the destructor has cleared up.
};

}  // namespace infer
