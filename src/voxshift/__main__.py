from voxshift.cli import main

main()
