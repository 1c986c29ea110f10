#include "io/npz.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

#include <algorithm>
#include <memory>

#include "core/fail.h"
#include "core/limits.h"
#include "io/npy.h"

namespace infer {
namespace {

constexpr std::string_view kSuffix = ".npy";
constexpr size_t kChunk = size_t{1} << 16;

/// What minizip reads and writes in place of a file.
struct MemoryFile {
  std::string_view contents;
  std::string written;
  size_t position = 0;

  static MemoryFile& of(void* stream) { return *static_cast<MemoryFile*>(stream); }

  zlib_filefunc64_def functions() {
    return {
        .zopen64_file = [](void* self, const void*, int) { return self; },
        .zread_file = [](void*, void* stream, void* out, uLong size) -> uLong { return of(stream).read(out, size); },
        .zwrite_file = [](void*, void* stream, const void* in, uLong size) -> uLong {
          return of(stream).write(in, size);
        },
        .ztell64_file = [](void*, void* stream) -> ZPOS64_T { return of(stream).position; },
        .zseek64_file = [](void*, void* stream, ZPOS64_T offset,
                           int origin) { return of(stream).seek(offset, origin); },
        .zclose_file = [](void*, void*) { return 0; },
        .zerror_file = [](void*, void*) { return 0; },
        .opaque = this,
    };
  }

  size_t read(void* out, size_t size) {
    const size_t count = contents.copy(static_cast<char*>(out), size, position);
    position += count;
    return count;
  }

  size_t write(const void* in, size_t size) {
    contents = written.replace(position, size, static_cast<const char*>(in), size);
    position += size;
    return size;
  }

  long seek(size_t offset, int origin) {
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += position;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += contents.size();
    if (offset > contents.size()) return -1;
    position = offset;
    return 0;
  }
};

NamedValue read_member(unzFile archive) {
  unz_file_info64 info{};
  std::string name(UINT16_MAX, '\0');
  require(unzGetCurrentFileInfo64(archive, &info, name.data(), name.size(), nullptr, 0, nullptr, 0) == UNZ_OK &&
              unzOpenCurrentFile(archive) == UNZ_OK,
          "the archive is damaged, or packed in a way that NumPy does not use");
  name.resize(info.size_filename);
  try {
    // It grows with what really unpacks, since the declared size may lie.
    std::string bytes;
    std::vector<char> chunk(kChunk);
    int count = 0;
    while ((count = unzReadCurrentFile(archive, chunk.data(), kChunk)) > 0) bytes.append(chunk.data(), count);
    require(unzCloseCurrentFile(archive) == UNZ_OK && count == 0 && bytes.size() == info.uncompressed_size,
            "its data is damaged");
    return {name.ends_with(kSuffix) ? name.substr(0, name.size() - kSuffix.size()) : name, parse_npy(bytes)};
  } catch (const Error& error) {
    rethrow_in(name, error);
  }
}

/// Reads only the list of files, so that an archive past the limit is refused before anything is unpacked.
void check_unpacked_size(unzFile archive) {
  uint64_t total = 0;
  for (int status = unzGoToFirstFile(archive); status == UNZ_OK; status = unzGoToNextFile(archive)) {
    unz_file_info64 info{};
    unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0);
    total += std::min<uint64_t>(info.uncompressed_size, UINT64_MAX - total);
  }
  check_memory(total, "the unpacked archive");
}

void require_written(int status) {
  if (status != ZIP_OK) fail(ErrorKind::kFailure, "cannot make a zip archive (error {})", status);
}

}  // namespace

std::vector<NamedValue> parse_npz(std::string_view bytes) {
  MemoryFile file{bytes};
  zlib_filefunc64_def functions = file.functions();
  const std::unique_ptr<void, int (*)(unzFile)> archive(unzOpen2_64("", &functions), unzClose);
  require(archive != nullptr, "not a whole .npz archive: it is empty, truncated or damaged");
  check_unpacked_size(archive.get());
  std::vector<NamedValue> arrays;
  int status = unzGoToFirstFile(archive.get());
  for (; status == UNZ_OK; status = unzGoToNextFile(archive.get())) arrays.push_back(read_member(archive.get()));
  require(status == UNZ_END_OF_LIST_OF_FILE, "the archive's list of files is damaged");
  return arrays;
}

std::string serialize_npz(const std::vector<NamedValue>& arrays) {
  constexpr uLong kUtf8Names = 1 << 11;
  constexpr zip_fileinfo kUndated = {.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  MemoryFile file;
  zlib_filefunc64_def functions = file.functions();
  const auto close = [](zipFile open) { zipClose(open, nullptr); };
  std::unique_ptr<void, decltype(close)> archive(zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &functions), close);
  for (const NamedValue& array : arrays) {
    const std::string bytes = serialize_npy(array.value.tensor());
    const std::string name = array.name + std::string(kSuffix);
    const int zip64 = bytes.size() >= UINT32_MAX ? 1 : 0;
    require_written(zipOpenNewFileInZip4_64(archive.get(), name.c_str(), &kUndated, nullptr, 0, nullptr, 0, nullptr, 0,
                                            0, 0, 0, 0, 0, nullptr, 0, 0, kUtf8Names, zip64));
    for (size_t at = 0; at < bytes.size(); at += kChunk) {
      require_written(zipWriteInFileInZip(archive.get(), bytes.data() + at, std::min(kChunk, bytes.size() - at)));
    }
    require_written(zipCloseFileInZip(archive.get()));
  }
  require_written(zipClose(archive.release(), nullptr));
  return std::move(file.written);
}

}  // namespace infer
