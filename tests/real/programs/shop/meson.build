project('shop', 'cpp', default_options: ['cpp_std=c++17'])
pricing = shared_library('pricing', 'lib/pricing.cpp')
executable('shop', 'src/main.cpp', include_directories: 'lib', link_with: pricing)
