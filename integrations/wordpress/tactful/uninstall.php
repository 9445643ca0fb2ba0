<?php
/** Deleting the plugin deletes its key, its settings and its notes on comments, on every site. */

namespace Tactful;

defined( 'WP_UNINSTALL_PLUGIN' ) || exit;

require_once __DIR__ . '/includes/sites.php';

on_sites(
	true,
	function () {
		foreach ( array( 'tactful', 'tactful_error', 'tactful_after', 'tactful_erasures', 'tactful_deleted' ) as $name ) {
			delete_option( $name );
		}
		foreach ( array( 'decision', 'own', 'undecided', 'unsent', 'why' ) as $name ) {
			delete_metadata( 'comment', 0, "_tactful_$name", '', true );
		}
	}
);
