#include "tools/dgemm_bench/gemm/legacy_flags.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <random>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm::bench {
namespace {

using Arguments = std::vector<std::string>;

// The parsed flags, with the original's defaults.
struct LegacyRun {
  Arguments shared;  // Our flags that both gemm and torture take.
  std::map<std::string, std::string> gemm{{"-m", "4096"}, {"-n", "4096"}, {"-k", "1024"}};
  int64_t tile = 4096;
  bool cpu = false, gpu = false, hpl_layout = false;
  std::string backend;
  std::vector<int64_t> gpu_indices;
  std::optional<int64_t> gpu_count, torture_iterations;
  CpuSet excluded_cpus;

  void set_square(int64_t edge) {
    if (edge < tile) throw std::invalid_argument(fmt::format("at least one tile of {}", tile));
    gemm["-m"] = gemm["-n"] = std::to_string(edge);
  }
};

// A switch may be followed by 0 or 1. `per_gpu` has a value too, and a GPU's number after its name.
enum class Arity { none, value, per_gpu };

struct LegacyFlag {
  std::string_view name;
  Arity takes;
  void (*apply)(LegacyRun&, const std::string&) = nullptr;  // Null for an ignored flag.
};

int64_t parse_legacy_count(std::string_view text, int64_t min_value = 1) {
  return parse_integer(text, min_value, 1 << 30);
}

std::string replace_semicolons(std::string list) {
  std::ranges::replace(list, ';', ',');
  return list;
}

using Value = const std::string&;

constexpr auto legacy_flags = std::to_array<LegacyFlag>({
    {"-w", Arity::value, [](LegacyRun& r, Value v) { r.gemm["-k"] = std::to_string(parse_legacy_count(v)); }},
    {"-h", Arity::value,
     [](LegacyRun& r, Value v) {
       const int64_t edge = parse_integer(v, 0, 1 << 20);
       if (edge > 0) r.shared.push_back(fmt::format("--tile-size={}", r.tile = edge));
     }},
    {"-4", Arity::value,
     [](LegacyRun& r, Value v) { r.set_square(round_down(parse_legacy_count(v), r.tile)); }},
    {"-6", Arity::value, [](LegacyRun& r, Value v) { r.set_square(parse_legacy_count(v) * r.tile); }},
    {"-1", Arity::none, [](LegacyRun& r, Value) { r.gemm["--transa"]; }},
    {"-2", Arity::none, [](LegacyRun& r, Value) { r.gemm["--transb"]; }},
    {"-e", Arity::none, [](LegacyRun& r, Value) { r.gemm["--verify"] = "full"; }},
    {"-7", Arity::none, [](LegacyRun& r, Value) { r.gemm.try_emplace("--verify", "vector"); }},
    {"-c", Arity::none, [](LegacyRun& r, Value) { r.cpu = true; }},
    {"-g", Arity::none, [](LegacyRun& r, Value) { r.gpu = true; }},
    {"-j", Arity::value,
     [](LegacyRun& r, Value v) {
       const double ratio = trim(v).starts_with('-') ? parse_real(v, -1e9, 1) : parse_real(v, 0, 1);
       r.shared.push_back(ratio < 0 ? "--gpu-ratio=auto" : fmt::format("--gpu-ratio={}", ratio));
     }},
    {"-O", Arity::value,
     [](LegacyRun& r, Value v) {
       r.backend = parse_choice<const char*>(v, {{"1", "opencl"}, {"2", "cuda"}, {"3", "cpu"}});
     }},
    {"-y", Arity::value,
     [](LegacyRun& r, Value v) {
       r.gpu_indices = {parse_legacy_count(v, -1)};
       std::erase(r.gpu_indices, -1);
     }},
    {"-Y", Arity::value, [](LegacyRun& r, Value v) { r.gpu_count = parse_legacy_count(v); }},
    {"-/", Arity::value,
     [](LegacyRun& r, Value v) {
       const std::string list = replace_semicolons(v);
       for (const std::string_view index : split(list, ','))
         r.gpu_indices.push_back(parse_legacy_count(index, 0));
     }},
    {"-@", Arity::value, [](LegacyRun& r, Value v) { r.excluded_cpus = parse_cpus(replace_semicolons(v)); }},
    {"-R", Arity::value,
     [](LegacyRun& r, Value v) { r.gemm["--repeat"] = std::to_string(parse_integer(v, 1, 1'000'000)); }},
    {"-E", Arity::value,
     [](LegacyRun& r, Value v) {
       const int64_t seed = parse_integer(v, 0, max_dimension);
       r.gemm["--seed"] = std::to_string(seed != 0 ? seed : std::random_device()());
     }},
    {"-L", Arity::none, [](LegacyRun& r, Value) { r.hpl_layout = true; }},
    {"-v", Arity::none, [](LegacyRun& r, Value) { r.gemm["--stages"]; }},
    {"-]", Arity::value, [](LegacyRun& r, Value v) { r.shared.push_back("--max-temperature=" + v); }},
    {"--", Arity::value, [](LegacyRun& r, Value v) { r.torture_iterations = parse_legacy_count(v); }},
    // clang-format off
    {"-z", Arity::none}, {"-p", Arity::none}, {"-A", Arity::none}, {"-s", Arity::none},
    {"-l", Arity::none}, {"-X", Arity::none}, {"-Z", Arity::none}, {"-B", Arity::none},
    {"-_", Arity::none}, {"-o", Arity::value},   {"-I", Arity::value},   {"-J", Arity::value},
    {"-K", Arity::value},   {"-=", Arity::value},   {"-G", Arity::per_gpu}, {"-U", Arity::per_gpu},
    {"-UA", Arity::per_gpu}, {"-UB", Arity::per_gpu},
    // clang-format on
});

const LegacyFlag& find_legacy_flag(std::string_view argument) {
  const std::string_view stem = argument.substr(0, argument.find_last_not_of("0123456789") + 1);
  for (const LegacyFlag& flag : legacy_flags) {
    if (flag.name == (flag.takes == Arity::per_gpu ? stem : argument)) return flag;
  }
  throw_error(
      CALDGEMM_INVALID_ARGUMENT,
      "{} is not one of the original dgemm_bench's flags that work here; see `dgemm_bench gemm --help`",
      argument);
}

// Empty if the flags leave the choice to the library.
std::string format_legacy_devices(const LegacyRun& run) {
  if (run.backend == "cpu" || (run.cpu && !run.gpu)) return "cpu";
  if (run.backend.empty() && run.gpu_indices.empty() && !run.gpu_count && run.cpu == run.gpu) return "";
  const std::vector<DevicePtr> gpus =
      select_devices(run.backend.empty() ? SettingOverrides().resolve().devices
                                         : std::vector<DeviceName>{{run.backend, {}}})
          .devices;
  if (gpus.empty())
    throw_error(CALDGEMM_INVALID_SETTING,
                "-g, -y, -Y and -/ need a GPU, and there is none; see `dgemm_bench devices`");
  Arguments ids;
  for (const int64_t index : run.gpu_indices) {
    if (index >= std::ssize(gpus))
      throw_error(CALDGEMM_INVALID_SETTING, "-y or -/ names GPU {}, but there are {}, numbered from 0", index,
                  gpus.size());
    ids.push_back(gpus[index]->get_info().id);
  }
  for (size_t i = 0; run.gpu_indices.empty() && i < gpus.size(); ++i) ids.push_back(gpus[i]->get_info().id);
  if (run.gpu_count && run.gpu_count < std::ssize(ids)) ids.resize(*run.gpu_count);
  if (run.cpu) ids.emplace_back("cpu");
  return fmt::format("{}", fmt::join(ids, ","));
}

void exclude_cpus(const CpuSet& excluded) {
  CpuSet remaining;
  std::ranges::set_difference(get_process_cpus(), excluded, std::back_inserter(remaining));
  if (remaining.empty())
    throw_error(CALDGEMM_INVALID_ARGUMENT, "-@ leaves none of CPUs {}", to_string(get_process_cpus()));
  bind_process(remaining);
}

class LegacyTranslator {
 public:
  LegacyTranslator(const Arguments& arguments, const Command& gemm) : arguments_(arguments), gemm_(gemm) {
    while (next_ < arguments_.size()) read_flag();
  }

  Arguments translate() {
    if (!is_legacy_) return concatenate({"gemm"}, arguments_);
    if (!ignored_.empty())
      fmt::print(stderr, "dgemm_bench: note: ignored {}: these choices are now automatic\n",
                 fmt::join(ignored_, " "));
    if (!run_.excluded_cpus.empty()) exclude_cpus(run_.excluded_cpus);
    if (const std::string devices = format_legacy_devices(run_); !devices.empty())
      run_.shared.push_back("--devices=" + devices);
    if (run_.torture_iterations)
      return concatenate({"torture", fmt::format("--iterations={}", *run_.torture_iterations)}, run_.shared);
    // The original's matrices are row-major, except in HPL's layout.
    run_.gemm[run_.hpl_layout || std::ranges::count(arguments_, "--hpl-layout") > 0 ? "--hpl-layout"
                                                                                    : "--row-major"];
    const bool has_sizes =
        std::ranges::any_of(arguments_, [](Value argument) { return argument.starts_with("--sizes"); });
    Arguments result{"gemm"};
    for (const auto& [flag, value] : run_.gemm) {
      if (has_sizes && flag.size() == 2) continue;
      result.push_back(flag);
      if (!value.empty()) result.push_back(value);
    }
    return concatenate(result, run_.shared);
  }

 private:
  static Arguments concatenate(Arguments first, const Arguments& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  [[nodiscard]] bool takes_value(Value flag_name) const {
    return std::ranges::any_of(
               gemm_.flags,
               [&](const Flag& flag) { return flag.name == flag_name && !flag.value.empty(); }) ||
           flag_name == "--output" ||
           std::ranges::count(get_setting_declarations(), flag_name, &SettingDeclaration::get_flag_name) > 0;
  }

  [[nodiscard]] bool has_next_value() const {
    return next_ < arguments_.size() && !arguments_[next_].starts_with('-');
  }

  std::string consume_value(Value flag) {
    if (next_ == arguments_.size()) throw_error(CALDGEMM_INVALID_ARGUMENT, "{} needs a value", flag);
    return arguments_[next_++];
  }

  void read_flag() {
    Value argument = arguments_[next_++];
    if (argument.starts_with("-m") || argument.starts_with("-n") || argument.starts_with("-k")) {
      if (argument == "-k" && !has_next_value())
        throw_error(CALDGEMM_INVALID_ARGUMENT,
                    "-k needs a positive value: it is the inner size, and -v gives the timing");
      run_.gemm[argument.substr(0, 2)] = argument.size() > 2 ? argument.substr(2) : consume_value(argument);
    } else if (!argument.starts_with('-') || (argument.starts_with("--") && argument != "--") ||
               (argument == "-h" && !has_next_value())) {
      run_.shared.push_back(argument);
      if (takes_value(argument)) run_.shared.push_back(consume_value(argument));
    } else {
      read_legacy_flag(argument);
    }
  }

  void read_legacy_flag(Value argument) {
    const LegacyFlag& flag = find_legacy_flag(argument);
    is_legacy_ = true;
    const std::string value = flag.takes != Arity::none || has_next_value() ? consume_value(argument) : "1";
    try {
      const bool on = flag.takes != Arity::none || parse_boolean(value);
      if (flag.apply == nullptr) ignored_.push_back(argument);
      if (flag.apply != nullptr && on) flag.apply(run_, value);
    } catch (const std::invalid_argument& expected) {
      throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is \"{}\"; expected {}", argument, value, expected.what());
    }
  }

  const Arguments& arguments_;
  const Command& gemm_;
  size_t next_ = 0;
  LegacyRun run_;
  Arguments ignored_;
  bool is_legacy_ = false;
};

}  // namespace

std::vector<std::string> translate_legacy_flags(const std::vector<std::string>& arguments,
                                                const Command& gemm) {
  return LegacyTranslator(arguments, gemm).translate();
}

}  // namespace caldgemm::bench
