name: nucleonym
display_name: nucleonym
visibility: public
categories: [Annotation, Segmentation, Registration, Measurement, IO, Dataset]

contributions:
  commands:
    - id: nucleonym.annotate
      title: Segment and name
      python_name: nucleonym.gui.docks.annotate:AnnotateDock
    - id: nucleonym.review
      title: Review
      python_name: nucleonym.gui.review:ReviewDock
    - id: nucleonym.batch
      title: Name a batch
      python_name: nucleonym.gui.docks.batch:BatchDock
    - id: nucleonym.build_atlas
      title: Build atlas
      python_name: nucleonym.gui.docks.atlas_building:BuildAtlasDock
    - id: nucleonym.browse_atlas
      title: Atlas browser
      python_name: nucleonym.gui.docks.atlas_browser:AtlasBrowser
    - id: nucleonym.find_hypotheses
      title: Find hypotheses
      python_name: nucleonym.gui.docks.stages:HypothesesDock
    - id: nucleonym.load_atlas
      title: Load atlas
      python_name: nucleonym.gui.docks.stages:LoadAtlasDock
    - id: nucleonym.open_table
      title: Open table
      python_name: nucleonym.gui.docks.table_opening:OpenTableDock
    - id: nucleonym.match
      title: Match to atlas
      python_name: nucleonym.gui.docks.stages:MatchDock
    - id: nucleonym.tubes
      title: Stack tubes
      python_name: nucleonym.gui.tubes:TubesDock
    - id: nucleonym.track
      title: Track a recording
      python_name: nucleonym.gui.recordings:RecordingDock
    - id: nucleonym.read
      title: Open atlases, projects, tables of nuclei and microscope files
      python_name: nucleonym.gui.readers:get_reader
    - id: nucleonym.write_project
      title: Save results as projects
      python_name: nucleonym.gui.writers:write_project
    - id: nucleonym.write_export
      title: Export results
      python_name: nucleonym.gui.writers:write_export
    - id: nucleonym.write_recording
      title: Save or export a tracked recording
      python_name: nucleonym.gui.writers:write_recording
    - id: nucleonym.simulated_field
      title: Simulate L1 larvae on a slide
      python_name: nucleonym.gui.samples:simulated_field
    - id: nucleonym.simulated_head
      title: Simulate an adult's head
      python_name: nucleonym.gui.samples:simulated_head
    - id: nucleonym.simulated_embryo
      title: Simulate an embryo
      python_name: nucleonym.gui.samples:simulated_embryo
    - id: nucleonym.simulated_worm
      title: Simulate an L1 larva
      python_name: nucleonym.gui.samples:simulated_worm
    - id: nucleonym.real_worm
      title: Download a real L1 larva
      python_name: nucleonym.gui.samples:real_worm
    - id: nucleonym.simulated_recording
      title: Simulate a calcium recording of a head
      python_name: nucleonym.gui.recordings.sample:simulated_recording
    - id: nucleonym.hair_bundle
      title: Simulate a hair bundle
      python_name: nucleonym.gui.tubes.sample:hair_bundle

  widgets:
    - { command: nucleonym.annotate, display_name: Segment and name, tabify: true }
    - { command: nucleonym.review, display_name: Review, tabify: true }
    - { command: nucleonym.track, display_name: Track a recording, tabify: true }
    - { command: nucleonym.batch, display_name: Name a batch, tabify: true }
    - { command: nucleonym.build_atlas, display_name: Build atlas, tabify: true }
    - { command: nucleonym.browse_atlas, display_name: Atlas browser, tabify: true }
    - { command: nucleonym.find_hypotheses, display_name: Find hypotheses, tabify: true }
    - { command: nucleonym.load_atlas, display_name: Load atlas, tabify: true }
    - { command: nucleonym.match, display_name: Match to atlas, tabify: true }
    - { command: nucleonym.open_table, display_name: Open table, tabify: true }
    - { command: nucleonym.tubes, display_name: Stack tubes, tabify: true }

  menus:
    napari/layers/segment:
      - command: nucleonym.annotate
      - command: nucleonym.find_hypotheses
      - command: nucleonym.batch
    napari/layers/annotate:
      - command: nucleonym.review
    napari/layers/register:
      - command: nucleonym.match
      - command: nucleonym.build_atlas
    napari/layers/visualize:
      - command: nucleonym.browse_atlas
    napari/layers/track:
      - command: nucleonym.track
      - command: nucleonym.tubes
    napari/file/io_utilities:
      - command: nucleonym.load_atlas
      - command: nucleonym.open_table

  readers:
    # Plain TIFF is left to napari; the docks look its axes and voxel size up in the file.
    - command: nucleonym.read
      accepts_directories: true
      filename_patterns:
        - "*.atlas"
        - "*.nucleonym"
        - "*.recording"
        - "*.v3draw"
        - "*.raw"
        - "*.ano"
        - "*.ano.txt"
        - "*.apo"
        - "*.marker"
        - "*.csv"
        - "*.tsv"
        - "*.txt"
        - "*.xls"
        - "*.xlsx"
        - "*.czi"
        - "*.lif"
        - "*.nd2"
        - "*.nwb"
        - "*.nd"
        - "*.ims"
        - "*.oib"
        - "*.oif"
        - "*.zarr"
        - "*.ome.tif"
        - "*.ome.tiff"
        - "*.ome.btf"
        - "*.ome.tf2"
        - "*.ome.tf8"
        - "*.ome"
        - "*.lsm"
        - "*.stk"

  writers:
    # napari offers a writer for every layer of these types, ours or not, and starts on the writer
    # that names the fewest. Naming six keeps ours behind its own, so other layers save as before.
    - command: nucleonym.write_project
      display_name: project
      layer_types: ["image*", "labels*", "points*", "shapes*", "surface*", "vectors*"]
      filename_extensions: [.nucleonym]
    - command: nucleonym.write_export
      display_name: export
      layer_types: ["image*", "labels*", "points*", "shapes*", "surface*", "vectors*"]
      filename_extensions:
        - .names.csv
        - .straight.tif
        - .ano
        - .apo
        - .xlsx
        - .rois.zip
        - .nwb
        - .common-labels.tif
        - .overview.png
    - command: nucleonym.write_recording
      display_name: recording
      layer_types: ["image*", "labels*", "points*", "shapes*", "surface*", "tracks*", "vectors*"]
      filename_extensions:
        [.recording, .tracks.csv, .traces.csv, .volumes.csv, .tracks.nwb, .traces.png]

  sample_data:
    - key: field
      display_name: L1 larvae on a slide (simulated)
      command: nucleonym.simulated_field
    - key: worm
      display_name: L1 larva, straight (simulated)
      command: nucleonym.simulated_worm
    - key: real-worm
      display_name: L1 larva (real, 84 MB from Zenodo)
      command: nucleonym.real_worm
    - key: head
      display_name: Adult head, NeuroPAL (simulated)
      command: nucleonym.simulated_head
    - key: recording
      display_name: Calcium recording of a head (simulated)
      command: nucleonym.simulated_recording
    - key: embryo
      display_name: Embryo (simulated)
      command: nucleonym.simulated_embryo
    - key: hair-bundle
      display_name: Hair bundle (simulated)
      command: nucleonym.hair_bundle
