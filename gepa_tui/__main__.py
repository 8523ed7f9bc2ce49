from gepa_tui.cli.app import main

main()
