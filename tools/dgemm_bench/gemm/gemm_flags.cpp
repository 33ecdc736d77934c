// The flags of `dgemm_bench gemm`.
#include <array>
#include <memory>

#include "tools/dgemm_bench/gemm/gemm_command.hpp"
#include "tools/dgemm_bench/output/html_page.hpp"

namespace caldgemm::bench {

std::vector<Shape> parse_shapes(std::string_view text) {
  const auto make_format_error = [] {
    return std::invalid_argument("a list such as 1000,4096x4096x512,256:8192");
  };
  std::vector<Shape> shapes;
  const std::string lower = to_lower(text);
  for (const std::string_view entry : split(lower, ',')) {
    const bool sweep = entry.find(':') != std::string_view::npos;
    std::vector<int64_t> sizes;
    for (const auto part : split(entry, sweep ? ':' : 'x'))
      sizes.push_back(parse_integer(part, 1, max_dimension));
    if (sweep && sizes.size() == 2 && sizes[0] <= sizes[1]) {
      for (int64_t n = sizes[0]; n <= sizes[1]; n *= 2) shapes.push_back({n, n, n});
    } else if (!sweep && (sizes.size() == 1 || sizes.size() == 3)) {
      shapes.push_back({sizes.front(), sizes[sizes.size() / 2], sizes.back()});
    } else {
      throw make_format_error();
    }
  }
  if (shapes.empty()) throw make_format_error();
  return shapes;
}

std::vector<int64_t> parse_orders(std::string_view text) {
  std::vector<int64_t> orders;
  for (const Shape& shape : parse_shapes(text)) {
    if (shape.m != shape.n || shape.k != shape.n)
      throw std::invalid_argument("a list such as 1000,4096:32768");
    orders.push_back(shape.n);
  }
  return orders;
}

Flag make_repeat_flag(std::optional<int>& repeat) {
  return make_integer_flag("--repeat",
                           "Steady runs after the first. Default: 3, or more while they are short", repeat, 0,
                           1'000'000);
}

Flag make_precision_flag(std::vector<Precision>& precisions) {
  const auto store = [&precisions](const std::string& text) {
    precisions.clear();
    for (const std::string_view word : split(text, ','))
      precisions.push_back(parse_choice<Precision>(
          word, {{"s", Precision::s}, {"d", Precision::d}, {"c", Precision::c}, {"z", Precision::z}}));
    if (precisions.empty()) throw std::invalid_argument("a list of s, d, c, z");
  };
  return {"--precision", "LIST", "Of s (float), d (double; default), c (complex float), z (complex double)",
          store};
}

Flag make_spread_flag(int& spread) {
  return make_integer_flag("--spread", "Spread the elements' magnitudes over N bits", spread, 0, 60);
}

std::vector<MemoryKind> parse_memories(std::string_view text) {
  std::vector<MemoryKind> memories;
  for (const std::string_view word : split(text, ',')) {
    memories.push_back(parse_choice<MemoryKind>(word, {{"ordinary", MemoryKind::pageable},
                                                       {"pinned", MemoryKind::pinned},
                                                       {"device", MemoryKind::device}}));
  }
  if (memories.empty()) throw std::invalid_argument("at least one kind of memory");
  return memories;
}

namespace {

struct GemmFlags {
  GemmOptions options;
  std::optional<int64_t> m, n, k;
};

}  // namespace

Command make_gemm_command() {
  const auto parsed = std::make_shared<GemmFlags>();
  GemmOptions& options = parsed->options;
  GemmCase& problem = options.problem;
  const auto make_size_flag = [](const char* name, const char* help, std::optional<int64_t>& size) {
    Flag flag = make_integer_flag(name, help, size, 1);
    flag.excludes = "--sizes";
    return flag;
  };
  return {
      .name = "gemm",
      .help = "Time and verify C = alpha * op(A) * op(B) + beta * C",
      .flags =
          {
              {"--sizes", "LIST", "Several cases: N, MxNxK, or FROM:TO for cubes that double",
               [&](const auto& text) { options.shapes = parse_shapes(text); }},
              make_size_flag("-m", "Rows of C", parsed->m),
              make_size_flag("-n", "Columns of C", parsed->n),
              make_size_flag("-k", "The inner size", parsed->k),
              make_precision_flag(options.precisions),
              make_switch_flag("--transa", "A is stored transposed", problem.a_transposed),
              make_switch_flag("--transb", "B is stored transposed", problem.b_transposed),
              make_switch_flag("--row-major", "All matrices are row-major", problem.row_major),
              make_switch_flag("--hpl-layout", "A, B and C are blocks of one matrix, as in HPL's update",
                               problem.hpl_layout),
              {"--alpha", "X", "Default: -1",
               [&](const auto& text) { problem.alpha = parse_real(text, -1e9, 1e9); }},
              {"--beta", "X", "Default: 1",
               [&](const auto& text) { problem.beta = parse_real(text, -1e9, 1e9); }},
              make_integer_flag("--pad", "Add N to each leading dimension", problem.padding, 0),
              make_integer_flag("--offset", "Start each matrix N elements into its allocation",
                                problem.offset, 0, 1 << 20),
              make_interface_flag({Api::cpp, Api::c, Api::cblas, Api::fortran, Api::stream}, problem.api),
              {"--memory", "LIST",
               "Memory kind of the operands: ordinary (pageable; default), pinned, device",
               [&](const auto& text) { options.memories = parse_memories(text); }},
              make_repeat_flag(options.repeat),
              make_choice_flag<Verification>("--verify",
                                             "With a random vector (default), or in full against OpenBLAS",
                                             options.verification,
                                             {{"vector", Verification::vector},
                                              {"full", Verification::full},
                                              {"none", Verification::none}}),
              make_spread_flag(problem.spread),
              make_data_flag(problem.data),
              make_integer_flag("--seed", "Seed of the random matrices", options.seed, 0),
              make_switch_flag("--compare", "Also time the link and the peers that are present",
                               options.compare),
              make_switch_flag("--peers",
                               "A quick --compare: only the peers on the same kind of memory, in fewer runs",
                               options.quick_comparison),
              make_switch_flag("--stages", "Also show the time in each stage of the pipeline",
                               options.stages),
              make_html_flag(options.html),
          },
      .run =
          [parsed](const CommonOptions& common) {
            auto& [parsed_options, m, n, k] = *parsed;
            // An omitted size defaults to the first given one.
            if (const auto size = m ? m : n ? n : k)
              parsed_options.shapes = {{*size, n.value_or(*size), k.value_or(*size)}};
            return run_gemm(common, parsed_options);
          },
      .example = "--sizes 1024:16384 --memory ordinary,pinned --compare"};
}

}  // namespace caldgemm::bench
